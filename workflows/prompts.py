"""The tokens that a folder's language model is prompted with: the user's, the config's, or seeded ones."""

from collections.abc import Callable

import numpy as np

from ..model.errors import InputError
from ..model.folders.flows import is_of_encoder
from ..model.folders.reader import OpenFolder
from ..model.folders.results import StageName
from ..model.folders.steps import Lengths, encodes_text
from ..model.folders.tokens import special_tokens
from ..model.graph import Graph
from ..model.inputs.loading import load_inputs
from ..model.inputs.needs import needs_of
from .request import Request
from .runs import Workload


def supplied_prompt(opened: OpenFolder, stage: StageName, request: Request) -> list[int]:
    """The first row of the stage's `input_ids` among the request's inputs, without its padding. Empty if none."""
    model = opened.models[stage[0]]
    if not request.inputs or stage != _prompted_stage(opened):
        return []
    supplied = load_inputs(model, request.inputs, request.dims, request.images)
    ids, mask = (supplied.get(_input(model.graph, name)) for name in ("input_ids", "attention_mask"))
    if ids is None:
        return []
    row = np.atleast_2d(ids)[:1].ravel()
    prompt = row[np.atleast_2d(mask)[0] != 0] if mask is not None and np.shape(mask) == np.shape(ids) else row
    if not len(prompt):
        raise InputError("The supplied input_ids hold no token. Give at least one.")
    # With no table in sight, the bound is a cautious 1 or 2.
    words = needs_of(model.graph, model.graph.tensors[_input(model.graph, "input_ids")]).below or 0
    if words > 2 and not 0 <= prompt.min() <= prompt.max() < words:
        raise InputError(
            f"The supplied input_ids go beyond this model's {words:,} tokens. Make them with its own tokenizer."
        )
    if request.prompt_tokens not in (None, len(prompt)):
        raise InputError(
            f"--prompt-tokens is {request.prompt_tokens:,}, but the supplied input_ids hold {len(prompt):,} tokens. "
            "Leave out one of the two."
        )
    return prompt.tolist()


def usual_prompt(opened: OpenFolder, lengths: Lengths, workload: Callable[[StageName], Workload]) -> list[int]:
    """Seeded tokens. A decoder that follows an encoder of sound or images begins as its config says."""
    if not (stage := _prompted_stage(opened)):
        return [0] * lengths.prompt
    seeded = np.ravel(workload(stage).feeds[_input(workload(stage).model.graph, "input_ids")]).tolist()
    takers = (taker for flow in opened.info.flows if flow.target == stage[0] for _, taker in flow.tensors)
    start = special_tokens(opened).start if any(map(is_of_encoder, takers)) else []
    return np.resize(start + seeded, lengths.prompt).tolist()


def _prompted_stage(opened: OpenFolder) -> StageName | None:
    stages = opened.info.stages if opened.info.generates_text else []
    first = (each for each in stages if each[1] == "prefill" or (not each[1] and encodes_text(opened)))
    return next((each for each in first if _input(opened.models[each[0]].graph, "input_ids")), None)


def _input(graph: Graph, name: str) -> str:
    return next((each for each in graph.inputs if graph.tensors[each].name == name), "")
