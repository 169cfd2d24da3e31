"""Which of a folder's parts run at each step of generating, and where each of their inputs comes from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ...model.folders.flows import is_of_encoder, names
from ...model.folders.reader import OpenFolder
from ...model.folders.results import StageName
from ...model.graph import Graph, Tensor
from ...model.protos import numpy_type
from ...model.reader import Model
from ...runtime.results import Failure, ProviderError
from ...runtime.worker.messages import Counted

_TOKENS = re.compile(r"(?i)input_ids$|^tokens$")
_POSITIONS = re.compile(r"(?i)position_?ids$|^cache_position$")
_PAST_LENGTH = re.compile(r"(?i)past\w*len")
_TOTAL_LENGTH = re.compile(r"(?i)(total|current)\w*len")
_LENGTHS_OF_ATTENTION = {("GroupQueryAttention", 5): "last", ("GroupQueryAttention", 6): "total"}
_STATE = re.compile(r"(?i)conv|ssm|recurrent")
_PER_TOKEN = ("tokens", "positions", "zeros", "mask")


class CannotLoopError(ProviderError):
    """The folder may be sound, but it needs a loop that was written for it."""

    def __init__(self, text: str) -> None:
        super().__init__(Failure("start", text, blame="file"))


@dataclass
class Wired:
    """One stage. Its inputs and outputs are tensor ids."""

    name: StageName
    model: Model
    counted: dict[str, Counted] = field(default_factory=dict)
    gives: list[tuple[str, str, str]] = field(default_factory=list)
    """An output, with the part and the input that take it."""
    fixed: list[str] = field(default_factory=list)
    """Inputs that nothing in the loop makes."""
    logits: str = ""
    growing: list[str] = field(default_factory=list)
    """The caches that start with no length. Other caches start as zeros."""

    @property
    def part(self) -> str:
        return self.name[0]


@dataclass
class Wiring:
    encoders: list[Wired]
    first: list[Wired]
    later: list[Wired]
    """Empty for a decoder without a cache, which reads the whole text at every step."""

    @property
    def stages(self) -> list[Wired]:
        return [*self.encoders, *self.first, *self.later]

    def at_step(self, step: int) -> list[Wired]:
        return self.later if step and self.later else self.first


def require_every_part(opened: OpenFolder) -> None:
    if broken := next((part for part in opened.info.parts if part.problem), None):
        raise ProviderError(Failure("start", f"The part `{broken.name}` is not open. {broken.problem}", blame="file"))


def wire(opened: OpenFolder, sized: Callable[[StageName], Model]) -> Wiring:
    """Raises `ProviderError` for a folder that no general loop can drive."""
    info = opened.info
    require_every_part(opened)
    looping = {part.name for part in info.parts if part.phases}
    # An encoder whose output only the app's own code can place, as that of images is, takes no part.
    feeding = {flow.source for flow in info.flows if flow.target in looping} - looping
    has_cache = any(opened.growing_caches(part) for part, phase in info.stages if phase == "decode")
    wiring = Wiring(
        [Wired(stage, sized(stage)) for stage in info.stages if stage[0] in feeding],
        [Wired(stage, sized(stage)) for stage in info.stages if stage[1] == "prefill"],
        [Wired(stage, sized(stage)) for stage in info.stages if stage[1] == "decode" and has_cache],
    )
    handed: set[tuple[str, str]] = set()
    for stage in wiring.stages:
        graph = stage.model.graph
        own = [graph.tensors[name] for name in graph.inputs if (stage.part, name) not in handed]
        stage.counted = {each.id: found for each in own if stage.name[1] and (found := _counted(graph, each))}
        stage.fixed = [each.id for each in own if each.id not in stage.counted]
        stage.gives = list(_handovers(opened, wiring, stage))
        handed.update((part, taker) for _, part, taker in stage.gives)
        stage.growing = _growing(opened, stage)
        _require_free_lengths(opened, stage)
    for step in filter(None, (wiring.first, wiring.later)):
        if not any(each.role == "tokens" for stage in step for each in stage.counted.values()):
            raise CannotLoopError("No part takes `input_ids`, so there is no way to give the decoder its tokens.")
        step[-1].logits = _logits(step[-1])
    return wiring


def _ids(graph: Graph, ids: list[str]) -> dict[str, str]:
    return dict(zip(names(graph, ids), ids, strict=True))


def _handovers(opened: OpenFolder, wiring: Wiring, stage: Wired) -> Iterator[tuple[str, str, str]]:
    graphs, phase = {each.part: each.model.graph for each in wiring.stages}, stage.name[1]
    outputs = _ids(stage.model.graph, stage.model.graph.outputs)
    for flow in (flow for flow in opened.info.flows if flow.source == stage.part and flow.target in graphs):
        inputs = _ids(graphs[flow.target], graphs[flow.target].inputs)
        is_cache = flow.kind == "cache" and phase is not None
        for given, taker in flow.tensors:
            # The cache of the encoder's states is made at the first step. Later ones give an empty one in its place.
            if not is_cache or (wiring.later and not (phase == "decode" and is_of_encoder(taker))):
                yield outputs[given], flow.target, inputs[taker]


def _counted(graph: Graph, tensor: Tensor) -> Counted | None:
    role = _role(graph, tensor)
    if not role or tensor.run_shape is None or (role in _PER_TOKEN and not tensor.run_shape):
        return None
    return Counted(role, numpy_type(tensor.dtype).name, tensor.run_shape)


def _role(graph: Graph, tensor: Tensor) -> str | None:
    name = tensor.name
    if is_of_encoder(name):
        return None
    if "mask" in name.lower():
        return "mask"
    if "int" not in (tensor.dtype or ""):
        return None
    uses = ((node.op_type, node.inputs.index(tensor.id)) for node in graph.consumers.get(tensor.id, ()))
    by_name = (
        ("tokens", _TOKENS.search(name)), ("positions", _POSITIONS.search(name)), ("zeros", "token_type" in name),
        ("past", _PAST_LENGTH.search(name)), ("total", _TOTAL_LENGTH.search(name)),
    )  # fmt: skip
    by_use = next(filter(None, map(_LENGTHS_OF_ATTENTION.get, uses)), None)
    return by_use or next((role for role, fits in by_name if fits), None)


def _growing(opened: OpenFolder, stage: Wired) -> list[str]:
    """A buffer that attention fills in place keeps its length, and so does the state of a recurrent layer."""
    ids, buffers = _ids(stage.model.graph, stage.model.graph.inputs), opened.buffers(stage.part)
    growing = (ids[name] for name in opened.growing_caches(stage.part) if not (name in buffers or _STATE.search(name)))
    return [each for each in growing if len(stage.model.graph.tensors[each].run_shape or ()) > 1]


def _require_free_lengths(opened: OpenFolder, stage: Wired) -> None:
    """A step that has a cache takes one token. Everything else that counts tokens changes its size."""
    graph, is_later = stage.model.graph, stage.name[1] == "decode"
    for tensor in (graph.tensors[name] for name in graph.inputs):
        role = stage.counted[tensor.id].role if tensor.id in stage.counted else None
        axis = -2 if tensor.id in stage.growing else -1 if role == "mask" or (role == "tokens" and not is_later) else 0
        if not (axis and len(shape := tensor.shape or []) >= -axis and isinstance(size := shape[axis], int)):
            continue
        declared = opened.models[stage.part].graph.tensors[tensor.id].shape
        if not (declared and isinstance(declared[axis], int)):
            raise CannotLoopError(
                f"--dim pins the length of `{tensor.name}` to {size:,}, so the text cannot grow. Leave that out, and "
                "set the lengths with --prompt-tokens and --new-tokens."
            )
        cure = "use onnxruntime-genai" if opened.info.kind == "genai" else "export the model with dynamic axes"
        raise CannotLoopError(
            f"`{tensor.name}` was exported with a fixed length of {size:,}, which onnxscope's own loop cannot pad and "
            f"mask. `onnxscope profile` still times each stage alone. To generate, {cure}."
        )


def _logits(stage: Wired) -> str:
    graph = stage.model.graph
    named = (each for name, each in _ids(graph, graph.outputs).items() if "logits" in name.lower())
    if found := next(named, None):
        return found
    raise CannotLoopError(
        f"`{stage.part}` has no output called `logits`. Export it with its head, for text generation."
    )
