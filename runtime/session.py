"""A model on a target: the one way in which other layers use a worker."""

import copy
import shutil
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Self

from onnx import ModelProto

from ..model.compiled import side_files
from ..model.protos import stored_tensors
from .client import OnEvent, Worker
from .results import Environment, Evidence, MachineError, OptimizationLevel, ProviderError, SessionSettings
from .targets import Target
from .worker import messages
from .worker.messages import Caches, Loaded, MemoryReading, SessionSpec, Stages, Transfers, Turns
from .worker.values import Values, load_values, save_values

_LAYOUT_DUMPS = "post_layout_transform_step_*.onnx"

Operands = dict[str, tuple[str, list[int]]]
"""The element type and shape of each input, by name."""


class WorkerFile:
    """A file in a worker's folder. It is removed once nothing refers to it, since it can be as large as the weights."""

    def __init__(self, worker: Worker, name: str, weights_dir: str = ".", is_compiled: bool = False) -> None:
        self.name, self.weights_dir, self.is_compiled = name, weights_dir, is_compiled
        self._worker, self._transport = worker, worker.transport
        weakref.finalize(self, worker.transport.remove, name)

    @property
    def path(self) -> Path:
        """Where it can be read on this machine."""
        return self._transport.get(self.name)

    @property
    def graph_path(self) -> Path:
        """`path`, for a model whose weights will not be read."""
        return self._transport.get_graph(self.name)

    def beside(self, name: str) -> "WorkerFile":
        """A file that a provider wrote with this one."""
        return WorkerFile(self._worker, PureWindowsPath(name).name)

    def if_written(self) -> "Self | None":
        return self if self._transport.size(self.name) else None


@dataclass
class SavedGraph:
    loaded: Loaded
    file: WorkerFile | None
    """ONNX Runtime saves before it looks up kernels, so a session that fails may leave a graph all the same."""
    error: ProviderError | None = None
    layouts: list[WorkerFile] = field(default_factory=list)
    """The graph after each stage of the layout transformation, if asked for."""

    def require(self) -> WorkerFile:
        if self.error:
            raise self.error
        assert self.file is not None
        return self.file


@dataclass
class Profiled:
    file: WorkerFile
    """ONNX Runtime's own profile."""
    empty_ms: float
    """What a profiled call costs that has nothing to do."""
    counters: str = ""
    """What the provider's own profiler wrote, if asked for."""
    activity: str = ""
    """What CUPTI recorded meanwhile, as JSON, where the provider uses it."""
    activity_error: str = ""
    """Why it recorded nothing."""


@dataclass(frozen=True)
class OnDevice:
    """Stands for an output that `Session.run` kept on the device. The same session takes it as an input."""

    output: str


class _Source:
    """A model that is sent to the worker when it is first needed, and only once."""

    def __init__(self, worker: Worker, model: ModelProto | WorkerFile, weights_dir: Path) -> None:
        self._worker, self.model, self._weights_dir = worker, model, weights_dir

    @cached_property
    def file(self) -> WorkerFile:
        worker, model = self._worker, self.model
        if isinstance(model, WorkerFile):
            return model
        entries = (entry for tensor in stored_tensors(model) for entry in tensor.external_data)
        programs = side_files(model)
        files = {*programs, *(each.value for each in entries if each.key == "location")}
        folder = worker.share_weights(self._weights_dir, files)
        # The name is one that no file of weights is likely to have.
        name = (
            f"{folder}/{worker.new_name('.sent.onnx')}" if worker.binding.needs_model_file else worker.new_name(".onnx")
        )
        with worker.transport.put(name, holds_weights=True) as file:
            file.write(model.SerializeToString())
        return WorkerFile(worker, name, folder, bool(programs))


class Session:
    """A model on a target, with its settings. Every method that asks the worker raises `ProviderError`.

    Each call loads the model afresh, so nothing is held in between. Inside `with session:`, `run` loads it only once.
    The `with_…` methods give another session on the same worker, and leave this one as it is.
    """

    def __init__(self, worker: Worker, target: Target, model: ModelProto, weights_dir: Path = Path()) -> None:
        """`model` refers to its large weights, which are in `weights_dir`."""
        self.worker, self.target, self.provider, self.weights_dir = worker, target, target.provider, weights_dir
        self._source = _Source(worker, model, weights_dir)
        self._spec = target.session_spec()
        self._handle = ""

    def __enter__(self) -> Self:
        self._handle = self.worker.new_name("-session")
        return self

    def __exit__(self, *_: object) -> None:
        handle, self._handle = self._handle, ""
        if self.worker.is_running:
            with suppress(ProviderError, MachineError):  # A worker that dies of it has let go all the same.
                self.worker.ask(messages.Release(handle))

    def with_model(self, model: ModelProto | WorkerFile) -> Self:
        """Another model with the same weights, or a graph that was saved."""
        other = self._with()
        other._source = _Source(self.worker, model, self.weights_dir)
        return other

    def with_settings(self, settings: SessionSettings) -> Self:
        """They take the place of all settings, those from `with_changes` and `on_cpu` too."""
        other = self._with()
        other.target = self.target.with_settings(settings)
        other._spec = other.target.session_spec()
        return other

    def with_changes(
        self, *, level: OptimizationLevel | None = None, config: Mapping[str, str] = {}, passes_off: Iterable[str] = ()
    ) -> Self:
        """`config` and `passes_off` are added to the user's own."""
        spec, off = self._spec, set(passes_off)
        if off:  # Once any pass is named in this way, ONNX Runtime ignores those that the config names.
            off.update(
                spec.disabled_passes or spec.config.get("optimization.disable_specified_optimizers", "").split(";")
            )
        passes = sorted(off - {""}) or spec.disabled_passes
        return self._with(level=level or spec.level, config={**spec.config, **config}, disabled_passes=passes)

    def on_cpu(self, level: OptimizationLevel | None = None) -> Self:
        """On the CPU provider of the same build of ONNX Runtime."""
        return self._with(cpu_only=True, level=level or self._spec.level)

    def before_partitioning(self) -> Self:
        """For its graph: the passes before partitioning are the same for every provider, so the CPU can show them."""
        return self.on_cpu(self.basic_level).with_changes(config={"session.disable_prepacking": "1"})

    def without_replay(self) -> Self:
        """It still loads with graph capture, if that is set, but its runs are neither captured nor replayed."""
        bound = self._spec.bound_io
        return self._with(bound_io=replace(bound, captures=False)) if bound else self

    def in_written_order(self) -> Self:
        return self._with(in_written_order=True)

    @property
    def basic_level(self) -> OptimizationLevel:
        """The level that has the user's passes up to partitioning, and no later ones."""
        return "none" if self.target.settings.level == "none" else "basic"

    def identify(self) -> tuple[Evidence, Environment]:
        return self.target.identify(self.worker.describe())

    def why_cannot_run(self) -> str | None:
        """None if models can run here; otherwise a sentence for the user."""
        evidence, environment = self.identify()
        if evidence == "predicted":
            return f"{self.provider.id} predicts placement from rules and runs nothing. Use the real provider."
        if evidence == "compiled":
            return f"{environment.adapter} is only compiled for: this machine does not have the chip, so nothing runs."
        return None

    @property
    def file(self) -> WorkerFile:
        """The model as the worker has it."""
        return self._source.file

    def load(self, verbose: bool = True, timeout: float | None = None) -> Loaded:
        """Create the session without running it, for its log and for which provider got which nodes."""
        return self.worker.ask(messages.Load(self._as_sent(verbose)), timeout)

    def save_graph(self, verbose: bool = True, with_layouts: bool = False) -> SavedGraph:
        """Load the model, and keep the graph that ONNX Runtime made of it. A failure is returned, not raised."""
        spec, worker = self._as_sent(verbose), self.worker
        capturing = self.provider.capture_key  # With it, no graph can be saved.
        config = {key: value for key, value in spec.config.items() if key != capturing}
        config |= {"session.debug_layout_transformation": "1"} if with_layouts else {}
        file = WorkerFile(worker, worker.new_name(".onnx"), spec.weights_dir)
        try:
            saved = SavedGraph(worker.ask(messages.Load(replace(spec, config=config), file.name)), file)
        except ProviderError as error:
            saved = SavedGraph(Loaded(log=error.log), file.if_written(), error.with_traceback(None))
        dumps = worker.transport.names(_LAYOUT_DUMPS) if with_layouts else []
        saved.layouts = [WorkerFile(worker, name) for name in sorted(dumps, key=lambda name: (len(name), name))]
        return saved

    def compile(self, verbose: bool = True, timeout: float | None = None, embeds: bool = False) -> SavedGraph:
        """Compile for a device that need not be here. The graph is what is left around the compiled parts."""
        file = WorkerFile(self.worker, self.worker.new_name(".onnx"), is_compiled=True)
        return SavedGraph(self.worker.ask(messages.Compile(self._as_sent(verbose), file.name, embeds), timeout), file)

    def judge_compiled(self, compatibility_info: str) -> str:
        """The provider's opinion of this compiled model, such as `EP_SUPPORTED_OPTIMAL`."""
        return self.worker.ask(messages.JudgeCompiled(self._as_sent(), compatibility_info))

    def quantize(self, settings: messages.QuantizerSettings, folder: Path) -> Path:
        """The file that ONNX Runtime's quantizer makes of the model, in `folder`."""
        name = self.worker.new_name(".onnx")
        files = [WorkerFile(self.worker, each) for each in (name, f"{name}.data")]
        self.worker.ask(messages.Quantize(self.file.name, self.file.weights_dir, settings, name))
        for file in filter(WorkerFile.if_written, files):
            shutil.move(file.path, folder / file.name)
        return folder / name

    def run(
        self,
        feeds: Values,
        keep: Sequence[str] = (),
        shared: Mapping[str, str] = {},
        timeout: float | None = None,
        on_event: OnEvent = None,
    ) -> Values:
        """The outputs by name. Feeds that the model does not take are left out.

        With graph capture or `io_binding` in the settings it goes through fixed buffers, and further runs inside a
        `with` block replay the graph. There too, the outputs named in `keep` stay on the device, and come back as
        `OnDevice`. `shared` has, for some of those, the `OnDevice` input whose buffer they are written into.
        """
        fed_back = {name: value.output for name, value in feeds.items() if isinstance(value, OnDevice)}
        values = self._send({name: value for name, value in feeds.items() if name not in fed_back})
        task = messages.Run(self._as_sent(), values.name, self._handle, list(keep), fed_back, dict(shared))
        self.worker.ask(task, timeout, on_event)
        return load_values(str(values.path)) | {name: OnDevice(name) for name in keep}

    def time(self, feeds: Values, seconds: float, on_event: OnEvent = None, caches: Caches | None = None) -> Stages:
        """Whole runs, runs taken apart, and runs with everything on the device, for about `seconds`."""
        inputs = self._send(feeds)
        task = messages.TimeStages(self._as_sent(), inputs.name, self._link, seconds, self._handle, caches)
        return self.worker.ask(task, None, on_event)

    def time_on_device(self, operands: Operands, seconds: float, captured: bool = False) -> messages.Pace:
        """One run of the model as it is written, or its replay. It fails if a node is left to the CPU."""
        config = {} if self.provider.device == "cpu" else {"session.disable_cpu_ep_fallback": "1"}
        options = self._uncaptured_options
        if captured:
            key, _, on = self.provider.graph_capture.partition("=")
            capturing = self.target.with_settings(SessionSettings(options={key: on})).session_spec()
            config, options = config | capturing.config, options | capturing.options
        spec = replace(self._as_sent(), level="none", config=config, options=options)
        return self.worker.ask(messages.TimeOnDevice(spec, operands, self._link, seconds))

    def time_transfers(self, size: int) -> Transfers:
        return self.worker.ask(messages.TimeTransfers(self._link, size))

    def profile(
        self,
        feeds: Values,
        most_runs: int,
        seconds: float,
        with_counters: bool = False,
        on_event: OnEvent = None,
        caches: Caches | None = None,
    ) -> Profiled:
        """A few runs under ONNX Runtime's profiler and, `with_counters`, under the provider's own as well."""
        worker, spec, inputs = self.worker, self._as_sent(), self._send(feeds)
        if self.provider.compiles:  # Those replay even a run that asks not to be, which would leave no events.
            spec = replace(spec, options=self._uncaptured_options)
        counters = WorkerFile(worker, worker.new_name(".csv"))
        if with_counters:
            spec = replace(spec, options=spec.options | self.provider.counter_options(counters.name))
        activity = WorkerFile(worker, worker.new_name(".json"))
        wanted = activity.name if self.provider.uses_cupti(self.target.settings.options) else ""
        reply = worker.ask(messages.Profile(spec, inputs.name, most_runs, seconds, wanted, caches), None, on_event)
        counted = counters.path.read_text(errors="replace") if counters.if_written() else ""
        recorded = activity.path.read_text("ascii") if wanted and not reply.activity_error else ""
        return Profiled(WorkerFile(worker, reply.file), reply.empty_ms, counted, recorded, reply.activity_error)

    def read_memory(self) -> MemoryReading:
        """What the worker's process holds now, such as between the phases of a `with` block.

        Call `worker.restart_untried` and this before the model is loaded. Earlier sessions then leave nothing behind,
        and a counter of the whole device has a level to start from.
        """
        return self.worker.ask(messages.ReadMemory(self._metered))

    @property
    def _metered(self) -> messages.Metered:
        device = "cpu" if self._spec.cpu_only else self.provider.device
        return messages.Metered(device, self.identify()[1].adapter)

    def _with(self, **changes: object) -> Self:
        other = copy.copy(self)
        other._spec, other._handle = replace(self._spec, **changes), ""
        return other

    def _as_sent(self, verbose: bool = False) -> SessionSpec:
        file = self.file
        spec = replace(self._spec, model=file.name, weights_dir=file.weights_dir, is_compiled=file.is_compiled)
        return replace(spec, libraries=self._libraries, verbose=verbose)

    @property
    def _libraries(self) -> list[str]:
        return [self.worker.share_library(path) for path in self._spec.libraries]

    @property
    def _uncaptured_options(self) -> dict[str, str]:
        return {key: value for key, value in self._spec.options.items() if key != self.provider.capture_key}

    @property
    def _link(self) -> SessionSpec:
        # A provider that needs fixed shapes would refuse a vector of any length, and works in the host's memory.
        return SessionSpec(options=self._uncaptured_options, level="none", cpu_only=self.provider.needs_static_shapes)

    def _send(self, feeds: Values) -> WorkerFile:
        model = self._source.model
        taken = {value.name for value in model.graph.input} if isinstance(model, ModelProto) else feeds.keys()
        return self._put({name: value for name, value in feeds.items() if name in taken})

    def _put(self, values: Values) -> WorkerFile:
        file = WorkerFile(self.worker, self.worker.new_name(".npz"))
        with self.worker.transport.put(file.name) as content:
            save_values(content, values)
        return file


def time_in_turns(rivals: Sequence[tuple[Session, Values]], seconds: float) -> Turns:
    """Runs, as `run` makes them, of sessions that share a worker. Taking turns, none gains from a drift in speed.

    One that is inside its `with` block is not loaded again. Give such a one `messages.QUIET` before it is loaded.
    """
    inputs = [session._send(feeds) for session, feeds in rivals]
    specs, handles = [session._as_sent() for session, _ in rivals], [session._handle for session, _ in rivals]
    return rivals[0][0].worker.ask(messages.TimeInTurns(specs, [each.name for each in inputs], seconds, handles))
