"""Getting the values of one tensor: from the file, from the inputs, or by running the model."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto, helper

from ..compiler.placement.failures import explain_failure
from ..model.cutting import cut_for, expose
from ..model.dequantizing import find_scales
from ..model.errors import InputError
from ..model.files import atomic_file
from ..model.graph import Tensor
from ..model.inputs.generation import InputValue
from ..model.inputs.pairing import Pairing
from ..model.protos import copy_of, numpy_type
from ..model.reader import Model
from ..model.weights import load_tensor, value_chunks
from ..profiler.accuracy.agreement import difference
from ..profiler.accuracy.baseline import Baseline, with_fixed_draws
from ..profiler.accuracy.precision import FLOAT64
from ..profiler.accuracy.reference import Reference
from ..profiler.tensors.files import ArrayFolder, layer_of, mapped, part_of, plain_type
from ..profiler.tensors.results import Layer, Part, TensorValues
from ..runtime.results import ProviderError
from ..runtime.worker.values import Values
from .accuracy import use_real_cache
from .analysis import Analysis
from .destinations import check_destination, sources_of
from .request import Observer, Request, Unpublished
from .runs import Workload
from .same_inputs import SameInputs
from .stages import read_asked

_MOST_ITEMS = 64
_ROLES = {"constant": "Weight", "input": "Input", "value": "Intermediate"}
_FUSING = (
    "Asking for an intermediate makes it an output, which can change what the provider fuses. "
    "A normal run may compute it differently."
)


@dataclass
class _Side:
    title: str
    value: InputValue


def read_tensor(
    request: Request,
    tensor: str,
    other: tuple[Path, str] | None,
    folder: Path,
    observer: Observer | None = None,
) -> TensorValues:
    """The values go into `folder`, as .npy files. `other` is another model's tensor, to be held against this one."""
    observer = observer or Observer()
    observer.progress("Reading the model")
    model = read_asked(request)
    subjects = [(model, _tensor(model, tensor))]
    if other:
        subjects.append((second := read_asked(request, other[0]), _tensor(second, other[1])))
    sources = sources_of(request, *(path for each, _ in subjects for path in each.stamps))
    reader, first = _Reader(ArrayFolder(folder), observer), subjects[0][1]
    if all(each.role == "constant" and not (each.overridable and request.inputs) for _, each in subjects):
        parts = reader.weights(subjects)
    else:
        inputs = SameInputs(request, [request.model, other[0]], None) if other else None
        asked, prepared = (replace(request, providers=[]), inputs.workloads[0]) if inputs else (request, None)
        with Analysis(asked, Unpublished(observer), prepared) as analysis:
            sides = reader.of_two_models(analysis, inputs, subjects) if inputs else reader.of_run(analysis, tensor)
            first = analysis.model.graph.tensors[tensor]  # Its type is known by now.
        parts = reader.parts(sides)
    role = "Output" if tensor in model.graph.outputs else _ROLES[first.role]
    names = " against ".join(dict.fromkeys(each.name for _, each in subjects))
    return TensorValues(
        names, " · ".join(filter(None, (role, first.dtype))), parts, list(dict.fromkeys(reader.notes)), sources.paths
    )


def save_array(file: Path, destination: Path, sources: Sequence[str]) -> None:
    check_destination(destination, sources)
    with atomic_file(destination) as target, file.open("rb") as source:
        shutil.copyfileobj(source, target)


def _tensor(model: Model, tensor_id: str) -> Tensor:
    graph = model.graph
    if (tensor := graph.tensors.get(tensor_id)) is None:
        raise InputError(f"{model.path.name} no longer has this tensor. Open it again.")
    in_main_graph = (name for node in model.proto.graph.node for name in node.output)
    if tensor.role == "constant" or tensor_id in graph.inputs or tensor_id in in_main_graph:
        return tensor
    around = [graph.node[body.owner] for body in graph.bodies if tensor_id in body.inputs]
    around += graph.owners(graph.producer[tensor_id]) if tensor_id in graph.producer else []
    if owner := next((each for each in around if not each.is_call), None):
        raise InputError(
            f"This tensor is inside the {owner.op_type} `{graph.label(owner.id)}`, and ONNX Runtime hands back nothing "
            f"from in there. Look at the {owner.op_type}'s inputs or outputs."
        )
    raise InputError("No node of the model computes this tensor, so it has no values.")


def _readable(proto: ModelProto, tensor: Tensor) -> tuple[ModelProto, str]:
    """ONNX Runtime's Python binding hands back no int4, float8 or bfloat16, so those are cast first."""
    if tensor.dtype is None or plain_type(dtype := numpy_type(tensor.dtype)) == dtype:
        return proto, tensor.id
    proto, name = copy_of(proto), f"{tensor.id}_readable"
    proto.graph.node.append(helper.make_node("Cast", [tensor.id], [name], to=TensorProto.FLOAT))
    return proto, name


class _Reader:
    def __init__(self, arrays: ArrayFolder, observer: Observer) -> None:
        self._arrays, self._progress = arrays, observer.progress
        self.notes: list[str] = []

    def weights(self, subjects: Sequence[tuple[Model, Tensor]]) -> list[Part]:
        self._progress("Reading the weight")
        found = [self._weight(*subject) for subject in subjects]
        if len(found) == 1:
            return [part_of("", *found[0])]
        (first, _), (second, _) = subjects
        expected = replace(found[0][-1], title=f"Expected: {first.path.name}", role="expected")
        actual = replace(found[1][-1], title=f"Actual: {second.path.name}", role="actual")
        return self._arrays.compared("", expected, actual)

    def _weight(self, model: Model, tensor: Tensor) -> list[Layer]:
        if tensor.dtype is None or tensor.run_shape is None:
            raise InputError("This weight has no valid type or shape. Export the model again.")
        dtype = numpy_type(tensor.dtype)
        if dtype.hasobject:
            return [layer_of("Stored", self._arrays.write(load_tensor(model, tensor.id)))]
        file = self._arrays.write_chunks(tensor.run_shape, dtype, value_chunks(model, tensor.id))
        if plain_type(dtype) != dtype:
            self.notes.append(f"NumPy has no {tensor.dtype}, so the same values are held as {plain_type(dtype)}.")
        try:
            if scales := find_scales(model, tensor.id):
                stored, shape = mapped(file), scales.shape
                real = self._arrays.write_chunks(shape, np.dtype(np.float32), scales.values(stored))
                if bits := scales.packed_bits:
                    file = self._arrays.write_chunks(shape, stored.dtype, scales.levels(stored))
                self.notes.append(f"Dequantized with the scales of `{model.graph.label(scales.reader.id)}`.")
                title = f"Stored, unpacked from {bits} bits" if bits else "Stored"
                return [layer_of(title, file), layer_of("Dequantized", real)]
        except (ValueError, IndexError) as error:
            self.notes.append(f"It cannot be dequantized, because its scales do not fit it ({error}).")
        return [layer_of("Stored", file)]

    def of_run(self, analysis: Analysis, tensor_id: str) -> list[_Side]:
        use_real_cache(analysis)  # As the check of the outputs does.
        workload = analysis.workload
        tensor = workload.model.graph.tensors[tensor_id]
        if tensor.role != "value":
            value = self._given(workload, tensor)
            is_supplied = tensor_id in workload.supplied
            return [
                _Side("Your input" if is_supplied else "Generated input" if tensor.role == "input" else "Stored", value)
            ]
        baseline = self._fixed_draws(analysis, workload, tensor)
        expected = self._on_cpu(analysis, workload, baseline, tensor)
        actual = self._on_provider(analysis, workload, baseline, tensor)
        if actual is None:
            return [_Side("CPU", expected)]
        if analysis.targets[0].provider.device == "cpu" and difference(expected, actual.value).error < FLOAT64.limit:
            return [actual]
        return [_Side("Expected: CPU, unoptimized", expected), _Side(f"Actual: {actual.title}", actual.value)]

    def of_two_models(
        self, analysis: Analysis, inputs: SameInputs, subjects: Sequence[tuple[Model, Tensor]]
    ) -> list[_Side]:
        """Both run on the CPU, as when their layers are compared, so that no provider adds to the difference."""
        sides = []
        if why := inputs.mismatches.get(1):
            raise InputError(f"`{subjects[1][0].path.name}` cannot be given the same inputs. {why}")
        first, other = inputs.workloads
        first.feeds = Pairing(first.model.graph, other.model.graph).shared(first.feeds)[0]
        for role, workload, (model, subject) in zip(("Expected", "Actual"), inputs.workloads, subjects, strict=True):
            tensor = workload.model.graph.tensors[subject.id]
            if tensor.role == "value":
                value = self._on_cpu(analysis, workload, self._fixed_draws(analysis, workload, tensor), tensor)
            else:
                value = self._given(workload, tensor)
            sides.append(_Side(f"{role}: {model.path.name}", value))
        self.notes.append("Both models ran on the CPU, with no optimizations.")
        return sides

    def _given(self, workload: Workload, tensor: Tensor) -> InputValue:
        if tensor.role == "input" or tensor.id in workload.supplied:
            return workload.feeds[tensor.id]
        return np.array(mapped(self._weight(workload.model, tensor)[-1].file))

    def _fixed_draws(self, analysis: Analysis, workload: Workload, tensor: Tensor) -> Baseline:
        model = workload.model
        if model.info.problems:
            raise InputError(f"This tensor has values only when the model runs. {model.info.problems[0]}")
        self._progress("Running on the CPU")
        try:
            baseline = with_fixed_draws(model, workload.feeds, Reference(analysis.cpu_session(model)))
        except ProviderError as error:
            raise _cpu_failure(analysis, model, error) from error
        if not workload.supplied.keys() >= set(model.graph.inputs):
            self.notes.append("Computed from generated inputs.")
        if tensor.id in (baseline.unrepeatable if workload is analysis.workload else baseline.noisy):
            self.notes.append("It depends on random numbers, which differ from run to run.")
        return baseline

    def _on_cpu(self, analysis: Analysis, workload: Workload, baseline: Baseline, tensor: Tensor) -> InputValue:
        """Only the nodes that lead to the tensor run, so it can be seen even if a later one fails."""
        proto, name = _readable(baseline.proto, tensor)
        try:
            found = Reference(analysis.cpu_session(workload.model)).run(cut_for(proto, [name]), baseline.feeds)
        except ProviderError as error:
            raise _cpu_failure(analysis, workload.model, error) from error
        return _value_in(found, name)

    def _on_provider(self, analysis: Analysis, workload: Workload, baseline: Baseline, tensor: Tensor) -> _Side | None:
        if not analysis.targets:
            return None
        session, graph = analysis.session(analysis.targets[0], workload.model), workload.model.graph
        proto, name = _readable(baseline.proto, tensor)
        title = session.provider.title
        try:
            if why := session.why_cannot_run():
                self.notes.append(f"These are the CPU's values alone. {why}")
                return None
            self._progress(f"Running on {title}")
            found = session.with_model(expose(proto, [name])).run(baseline.feeds)
        except ProviderError as error:
            why = explain_failure(error, graph, session.provider).message
            self.notes.append(f"These are the values of the unoptimized CPU alone. {why}")
            return None
        if tensor.id not in graph.outputs:
            self.notes.append(_FUSING)
        return _Side(title, _value_in(found, name))

    def parts(self, sides: Sequence[_Side]) -> list[Part]:
        self._progress("Computing statistics")
        items = [side.value if isinstance(side.value, list) else [side.value] for side in sides]
        is_sequence, lengths = any(isinstance(side.value, list) for side in sides), [len(each) for each in items]
        if len(set(lengths)) > 1:
            self.notes.append(f"The expected sequence has {lengths[0]:,} items, and the actual one {lengths[1]:,}.")
        if not max(lengths):
            self.notes.append("The sequence is empty.")
        if max(lengths) > _MOST_ITEMS:
            self.notes.append(f"These are the first {_MOST_ITEMS} of {max(lengths):,} items.")
        parts = []
        for place in range(min(max(lengths), _MOST_ITEMS)):
            title = f"Item {place}" if is_sequence else ""
            layers = [
                layer_of(side.title, self._arrays.write(each[place]))
                for side, each in zip(sides, items, strict=True)
                if place < len(each)
            ]
            if len(layers) == 1:
                parts.append(part_of(title, *layers))
            else:
                parts += self._arrays.compared(
                    title, replace(layers[0], role="expected"), replace(layers[1], role="actual")
                )
        return parts


def _value_in(found: Values, name: str) -> InputValue:
    if name not in found:
        raise InputError("This optional value is absent with these inputs.")
    return found[name]


def _cpu_failure(analysis: Analysis, model: Model, error: ProviderError) -> InputError:
    why = explain_failure(error, model.graph, analysis.cpu_session(model).provider).message
    return InputError(f"The CPU cannot compute this tensor. {why}")
