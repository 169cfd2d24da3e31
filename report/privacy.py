"""Making a report fit to hand to strangers, and showing the user what they would hand over."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..compiler.passes.results import PassStep
from ..compiler.quantization import results as quantizing
from ..compiler.results import Cause, Finding
from ..compiler.rewrites import results as fixes
from ..compiler.tuning.results import PartTuning, TuneStep, Tuning
from ..model.files import key_of
from ..model.graph import Attribute, Graph, ModelFault, ModelInfo, Node, Tensor
from ..model.inputs.needs import PARAMETER_PLACES
from ..model.operators import SHAPE_READERS
from ..model.privacy import holds_data
from ..model.units import counted, printable
from ..profiler.accuracy.results import Accuracy, OutputError
from ..profiler.comparison.results import AgainstFirst, Comparison, Entry
from ..profiler.generation.results import Generation, TokenAgreement
from ..profiler.timing.results import SizeTime
from ..runtime.results import Environment, Skipped
from .document import Report, Run
from .scrubbing import machine_aliases, text_scrubber, without_numbers
from .stages import stage_reports

_TENSOR_SUMMARY = re.compile(r"^((?:b?float|u?int|bool|string|complex)\w* [^:]*): .*", re.DOTALL)
_KNOWN_PRODUCER = re.compile(
    r"(pytorch|tf2onnx|keras2onnx|skl2onnx|OnnxMLTools|onnx[.-]?\w{0,12}|paddle2onnx|jax2onnx|CNTK)( \d[\d.]*)?", re.I
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# How a line begins in ONNX Runtime's log, in a run's digest of that, and in onnxscope's own log.
_HEADER = re.compile(r"(?:\d{4}-\S+ \S+ \[(\w):onnxruntime:[^\]]*\]|([VIWEF]) |\d{4}-\S+ \S+ \d+ \S+ [A-Z]+ \S+ )?")
_RELATIVE_FOLDERS = re.compile(r"^.*[^…\\/][\\/]+(?=[^\\/]*$)")
_OPENING = re.compile(r"[\w -]{1,40} failed while running the model(?: at \w+ `[^`]*`)?")
_MOST_SIZES = 64
_LEFT_OUT = "The words are left out, because they may quote an input's text."

# Fields that may quote a provider, which may quote any value that it met.
_QUOTING: dict[type, tuple[str, ...]] = {
    Skipped: ("reason",), ModelInfo: ("warnings",), AgainstFirst: ("text",), SizeTime: ("failure",),
    Entry: ("failure",), fixes.Standing: ("failure",), fixes.Attempt: ("reason",), fixes.Remaining: ("text",),
    quantizing.Tried: ("objection",), quantizing.Obstacle: ("text",), quantizing.Quantization: ("text", "failure"),
    Tuning: ("text", "failure"), PartTuning: ("text",), Generation: ("notes",),
}  # fmt: skip
# Fields in which onnxscope may tell of a weight, or of how large values get.
_DESCRIBING: dict[type, tuple[str, ...]] = {
    Accuracy: ("text", "explanation"), OutputError: ("note",),
    ModelFault: ("text", "advice"), Cause: ("text", "details"),
    Finding: ("text", "advice"), PassStep: ("note",), Comparison: ("notes",), fixes.FixStep: ("text", "caveat"),
    fixes.FixOutcome: ("text",), TuneStep: ("text", "caveat"), TokenAgreement: ("text", "advice"),
}  # fmt: skip


@dataclass
class BundleItem:
    name: str
    about: str
    size: int
    preview: str
    """The start of a text file; empty for others."""


def own_values_needed(report: Report) -> str:
    """In words, what of the user's the reduced model holds, so that a bundle takes it only if they agree."""
    reduction = report.reduction
    words = {"inputs": "input values, or values that the model computes", "weights": "weights and input values"}
    return words.get(reduction.holds or "", "") if reduction and reduction.model else ""


def promise(report: Report, with_own_values: bool = False) -> str:
    """What the bundle of this report reveals."""
    needed = own_values_needed(report)
    held = [f"the reduced model holds your own {needed}"] * bool(needed)
    held += ["the report holds the tensors' values that you kept in it"] * bool(report.tensors)
    if with_own_values and held:
        return f"It has the model's structure and node names, and {' and '.join(held)}."
    return "It has the model's structure and node names, but none of your weights, input data, user name or folders."


@dataclass
class BundleOffer:
    """One version of a bundle, as the user is shown it."""

    path: Path
    promise: str
    items: list[BundleItem]


class Cleaner:
    """Knows what is private in one report, and in the logs that go with it."""

    def __init__(self, report: Report) -> None:
        self._report = report
        options = [
            value
            for run in report.runs
            for value in (
                *run.settings.options.values(),
                *run.environment.provider_options.values(),
                *(each.partition("=")[2] for each in run.provider.split(",")),
            )
        ]
        folder = report.folder
        named = [*folder.withheld, *folder.provider_options.values(), *(p.file for p in folder.parts)] if folder else []
        self._machines = machine_aliases(run.environment.runtime for run in report.runs if run.environment.is_remote)
        self.scrub = text_scrubber([*report.sources.paths, *options, *named], self._machines)
        self._has_values = self._has_text = False
        self._public: set[str] = set()
        for stage in stage_reports(report):
            self._learn(stage)

    def _learn(self, stage: Report) -> None:
        tensors, supplied = stage.graph.tensors, _supplied(stage)
        self._has_values |= bool(supplied)
        self._has_text |= any(tensors[name].dtype == "string" for name in supplied & tensors.keys())
        hidden = _sized_by(supplied, stage.graph)
        shown = (each for each in tensors.values() if each.id not in hidden)
        shapes = {tuple(shape) for each in shown for shape in (each.shape, each.run_shape) if shape}
        self._public |= {
            *(f"{{{','.join(map(str, shape))}}}" for shape in shapes),
            *(str(size) for shape in shapes for size in shape),
            *(each.name for each in tensors.values()),
            *(stage.graph.label(node.id) for node in stage.graph.nodes),
        }

    def report(self, with_own_values: bool = False) -> Report:
        """A copy without values, metadata, user names and folders."""
        report = self._report.model_copy(deep=True)
        kept, report.tensors = report.tensors, None
        for stage in stage_reports(report):
            others = (each.other.graph for each in stage.comparison.entries if each.other) if stage.comparison else ()
            hidden = _sized_by(_supplied(stage), stage.graph)
            for graph in (stage.graph, *others):
                for tensor in map(graph.tensors.__getitem__, hidden & graph.tensors.keys()):
                    tensor.run_shape = tensor.partial_run_shape = None
        for record in _records(report):
            self._drop_values(record)
            self._hide_numbers(record)
            names = ("provider", "text") if record is report.reduction else _field_names(type(record))
            _change_fields(record, names, self.scrub)
        if kept and with_own_values:
            report.tensors = [replace(each, notes=list(map(self.scrub, each.notes))) for each in kept]
        for number, run in enumerate(report.runs):
            # The real key is a digest of the inputs, against which a guess could be checked.
            run.key = key_of(report.model.sha256, report.created, run.provider, number)
        if (reduction := report.reduction) and reduction.holds != "nothing":
            if reduction.holds is None:  # Its small inputs may have been left as they were.
                reduction.inputs = ""
            elif not with_own_values:
                reduction.model = reduction.inputs = ""
                reduction.wrong_outputs, reduction.small_values = [], {}
        return report

    def own_log(self, text: str) -> str:
        """It also tells of earlier commands, whose inputs and paths the report does not know."""
        has_text = any(each.dtype == "string" and each.role == "input" for each in self._report.graph.tensors.values())
        lines = []
        for header, _, words in _log_lines(self.scrub(text)):
            words = _RELATIVE_FOLDERS.sub("…/", words)
            lines.append(header + (_LEFT_OUT if has_text else without_numbers(words, self._public)))
        return "\n".join(lines)

    def _provider_log(self, text: str) -> str:
        """Routine lines are from loading the model, when the provider has seen no input."""
        return "\n".join(
            header + (self._described(words) if severity in ("V", "I") else self._quoted(words))
            for header, severity, words in _log_lines(self.scrub(_COLOUR.sub("", text)))
        )

    def _described(self, text: str) -> str:
        return without_numbers(text, self._public, keep_rough=True)

    def _quoted(self, text: str) -> str:
        if not (self._has_values and text):
            return self._described(text)
        if self._has_text:
            opening = _OPENING.match(text)
            return f"{opening[0]}. {_LEFT_OUT}" if opening else _LEFT_OUT
        return without_numbers(text, self._public)

    def _hide_numbers(self, record: Any) -> None:
        if isinstance(record, Run | Generation):
            error = record.error
            # Only an error's message is in the provider's words, and only after loading has it seen an input.
            has_run = error and error.stage not in ("start", "load")
            change = self._quoted if has_run and error and error.kind == "error" else self._described
            _change_fields(getattr(record, "verdict", None), ("text", "detail", "next_step"), change)
            _change_fields(error, ("message", "blame_reason"), change)
            _change_fields(error, ("detail",), self._quoted if has_run else self._described)
        _change_fields(record, _QUOTING.get(type(record), ()), self._quoted)
        _change_fields(record, _DESCRIBING.get(type(record), ()), self._described)

    def _drop_values(self, record: Any) -> None:
        match record:
            case Tensor():
                record.values = None
            case Node():
                record.attributes = {name: _summarised(record, value) for name, value in record.attributes.items()}
            case ModelInfo():
                known = _KNOWN_PRODUCER.match(record.producer)
                record.description, record.metadata, record.producer = "", {}, known[0] if known else ""
            case OutputError():  # Where one side gives 0, this is a value of the other.
                record.max_abs_error = None
            case quantizing.Quantization():  # That step may name samples.
                record.steps = [replace(step, text=step.text.partition(". ")[0]) for step in record.steps]
            case AgainstFirst():
                record.sample = ""
            case fixes.SideEffect() | PartTuning():  # Escapes would hide a folder from the scrubber.
                record.code = {}
            case fixes.FixOutcome() | Tuning():
                record.code, record.config_changes = {}, [each.partition(":")[0] for each in record.config_changes]
                if isinstance(record, Tuning):
                    record.windows_ml_code = {}
            case fixes.OutputError():
                record.largest = float(f"{record.largest:.0e}")
            case Environment(is_remote=True):
                record.runtime = self._machines.get(record.runtime, "machine")
            case Run():
                record.log = self._provider_log(record.log)
                if "log.txt" in record.attachments:
                    record.attachments["log.txt"] = self._provider_log(record.attachments["log.txt"])


def _supplied(report: Report) -> set[str]:
    return {name for run in report.runs for name in (report.graph.inputs if run.supplied is None else run.supplied)}


def _sized_by(inputs: set[str], graph: Graph) -> set[str]:
    """The tensors whose sizes may follow from the values of `inputs`, as when one is the shape for a Reshape."""
    valued, sized = set(inputs), set()
    for node in graph.nodes if inputs else ():
        parameters = (name for place, name in enumerate(node.inputs) if (node.op_type, place) in PARAMETER_PLACES)
        is_small = all((graph.tensors[name].elements or 0) <= _MOST_SIZES for name in node.outputs if name)
        if not (valued.isdisjoint(parameters) and sized.isdisjoint(node.inputs)):
            sized.update(name for name in node.outputs if name and not graph.tensors[name].is_static)
        reads = sized if node.op_type in SHAPE_READERS else valued
        if is_small and not reads.isdisjoint(node.inputs):
            valued.update(filter(None, node.outputs))
    return sized


def _log_lines(text: str) -> Iterator[tuple[str, str | None, str]]:
    """Each line's header, ONNX Runtime's letter for its severity, and its words."""
    for line in text.split("\n"):
        header = _HEADER.match(line)
        assert header, "It may be empty."
        yield printable(header[0]), header[1] or header[2], printable(line[header.end() :].expandtabs())


def _summarised(node: Node, value: Attribute) -> Attribute:
    if isinstance(value, str) and (summary := _TENSOR_SUMMARY.match(value)):
        return summary[1]
    return counted(len(value) if isinstance(value, list) else 1, "value") if holds_data(node, value) else value


def _change_fields(record: Any, names: Iterable[str], change: Callable[[str], str]) -> None:
    for name in names if record else ():
        object.__setattr__(record, name, _changed(getattr(record, name), change))


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    """`value` with `change` made to the texts that it is or holds directly."""
    if isinstance(value, str):
        return change(value) if len(value) > 2 and not (value[0] in "nt" and value[1:].isdigit()) else value
    if isinstance(value, dict):
        return {key: _changed(item, change) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], str):
        return [_changed(item, change) for item in value]
    return value


@functools.cache
def _field_names(kind: Any) -> list[str]:
    return list(kind.model_fields) if issubclass(kind, BaseModel) else [each.name for each in fields(kind)]


def _records(value: Any) -> Iterator[Any]:
    """`value` if it is a dataclass or a model, and all such inside it."""
    pending = [value]
    while pending:
        current = pending.pop()
        if isinstance(current, dict):
            current = list(current.values())
        if isinstance(current, list | tuple):
            # A column of half a million numbers holds no records.
            if current and not isinstance(current[0], int | float | str):
                pending += current
        elif isinstance(current, BaseModel) or is_dataclass(current):
            yield current
            pending += (getattr(current, name) for name in _field_names(type(current)))
