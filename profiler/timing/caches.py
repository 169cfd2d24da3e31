"""What stays on the device while a language model's stage is timed, so that a run is one step of the app's loop."""

from ...model.reader import Model
from ...runtime.providers.base import Provider
from ...runtime.worker.messages import Caches

# It can write the present into the past's buffer.
_SHARING_OP = "GroupQueryAttention"


def caches_of(model: Model, provider: Provider) -> Caches | None:
    """By tensor id. None for a model that is no such stage."""
    step, graph = model.step, model.graph
    inputs, outputs = (
        {graph.tensors[each].name: each for each in ids if graph.tensors[each].name in step.kept}
        for ids in (graph.inputs, graph.outputs)
    )
    if not (inputs or outputs):
        return None
    caches = Caches(list(inputs.values()), list(outputs.values()), {})
    shared = {outputs[new]: inputs[old] for new, old in step.caches.items() if new in outputs and old in inputs}
    readers = {node.op_type for each in shared.values() for node in graph.consumers.get(each, ())}
    if readers == {_SHARING_OP} and (step.shares_cache or _SHARING_OP in provider.in_place_caches):
        lengths = {past: (graph.tensors[each].run_shape or [0, 0])[-2] for each, past in shared.items()}
        if all(lengths.values()):
            caches.shared, caches.lengths = shared, lengths
    return caches
