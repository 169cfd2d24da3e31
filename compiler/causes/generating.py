"""What is true of causes only in a model that generates: some sizes cannot be pinned, and one branch is not taken."""

from ...model.graph import FreeDimension, Graph
from ...model.pinning import varying
from ...model.reader import Model
from ...model.units import listed
from ...runtime.providers.base import Provider
from ..placement.paths import Placement
from ..results import Cause

FIXED_CACHE_ADVICE = (
    "It needs a cache of a fixed size, which no pin or rewrite can give. Export one graph for a chunk of the prompt "
    "and one for a single token, with a cache of full length that the app fills and masks. Olive has recipes for that."
)
_PADDING_ADVICE = "Export it for the longest text that you need, and have the app pad and mask shorter ones."
_MERGED_ADVICE = (
    "A merged decoder is one If. Use the two decoders that Optimum exports with --no-post-process, or make them with "
    "`onnxscope split`."
)


def drop_skipped_branches(graph: Graph, placement: Placement) -> int:
    """The nodes of a branch that this phase does not take cost it nothing. Returns how many there are."""
    skipped = {body.id for body in graph.bodies if body.is_skipped}
    nodes = [node for node in graph.nodes if skipped and any(x.graph in skipped for x in (node, *graph.owners(node)))]
    for placed in (placement.nodes[node.id] for node in nodes):
        placed.device, placed.path, placed.kernel, placed.cause = None, "removed", None, None
    return len(nodes)


def advise_for_generating(causes: list[Cause], model: Model, provider: Provider) -> None:
    """Takes back all advice to pin, where a pinned model could not take its next step."""
    changing = varying(model.info.dimensions)
    for cause in causes if changing else ():
        if cause.code == "control-flow" and any(body.is_skipped for body in model.graph.bodies):
            cause.advice = _MERGED_ADVICE
            cause.details.pop("dimensions", None)
        elif cause.details.pop("dimensions", None):
            cause.details["varying"] = [each.name for each in changing]
            cause.advice = _advice(changing, model, provider)
            _, is_symbolic, consequence = cause.text.partition(" symbolic, and ")
            if is_symbolic and cause.code == "dynamic-shape":
                cause.text = f"{_what_changes(changing)}, and {consequence}"


def _what_changes(changing: list[FreeDimension]) -> str:
    if any(each.grows for each in changing):
        return "The cache grows with every token"
    return f"The text decides {listed([f'`{each.name}`' for each in changing])}"


def _advice(changing: list[FreeDimension], model: Model, provider: Provider) -> str:
    if not any(each.grows for each in changing):
        return f"Pinned, it would take text of one length only. {_PADDING_ADVICE}"
    if provider.needs_static_shapes:
        return FIXED_CACHE_ADVICE
    if not (provider.graph_capture and provider.genai_names):
        return "Do not pin these sizes: the model could then take only one step."
    if model.step.shares_cache:
        cure = f"Graph capture fixes the shapes of each decode step: try --option {provider.graph_capture}."
    else:
        cure = "onnxruntime-genai's builder exports text models whose cache is allocated once, for graph capture."
    return f"Do not pin these sizes: the model could then take only one step. {cure}"
