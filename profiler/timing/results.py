"""What profiling yields, as plain data that reports hold."""

from dataclasses import field
from typing import Any, Literal

from ...compiler.results import Device
from ...model.records import record

PhaseName = Literal["started", "loaded", "first_run", "steady"]
Bound = Literal["compute", "memory", "launch", "transfer", "size", "neither"]
IdleCause = Literal["launches", "copies", "fallbacks"]
KernelKind = Literal["kernel", "copy", "upload", "readback", "control"]
LaneKind = Literal["control", "host", "wait", "device", "cpu", "transfer", "idle", "copying"]
TimeSource = Literal["host", "timestamps", "isolated", "cycles", "dispatch", "upper-bound"]

PART_TITLES = {
    "input_upload": "Uploading inputs",
    "host_dispatch": "Queuing work for the device",
    "device_work": "Device at work",
    "cpu_kernels": "CPU kernels",
    "device_copies": "Copies between kernels",
    "output_readback": "Reading outputs back",
    "waiting_or_copying": "Waiting for the device or copying from it",
    "call_overhead": "Calling the runtime",
    "profiler_overhead": "The profiler itself",
    "unexplained": "Unexplained",
}
SOURCE_TITLES: dict[TimeSource, str] = {
    "host": "host clock",
    "timestamps": "device timestamps",
    "isolated": "measured in isolation",
    "cycles": "share of the partition by cycles",
    "dispatch": "host dispatch only",
    "upper-bound": "upper bound only",
}
BOUND_TITLES: dict[Bound | None, str] = {
    "compute": "compute",
    "memory": "memory",
    "launch": "launch",
    "transfer": "transfer",
    "size": "too small",
    "neither": "neither roof",
}
LANE_TITLES: dict[LaneKind, str] = {
    "control": "Control flow",
    "host": "Host dispatch",
    "wait": "Host waiting",
    "device": "Device kernels",
    "idle": "Device idle",
    "cpu": "CPU kernels",
    "transfer": "Transfers",
    "copying": "Device copies",
}


def _measured() -> Any:
    """A field that is absent from the JSON unless it was measured. Pydantic reads the metadata."""
    return field(default=None, metadata={"exclude_if": lambda value: value is None})


@record
class Latency:
    """Steady-state runs of a session that is not being profiled."""

    median_ms: float
    p90_ms: float
    p99_ms: float
    uncertainty_ms: float
    """Half the width of the median's 95% confidence interval."""
    samples_ms: list[float]
    """In the order in which they were taken."""
    warmup_runs: int = 0
    stable: bool = True
    """False where times were still falling when the warm-up had to end."""


@record
class KernelTime:
    """A kernel or a transfer. Times, operations and bytes are totals for one run."""

    id: str
    """As in `Run.kernels`, where that lists it."""
    name: str
    op_type: str
    device: Device
    kind: KernelKind = "kernel"
    nodes: list[str] = field(default_factory=list)
    """Nodes of the file; for a copy, those that make it necessary."""
    module: str = ""
    parent: str | None = None
    """The compiled partition that it lies in, whose row already includes it: never add both."""
    calls: int = 1
    time_ms: float = 0.0
    """The best figure that there is; `source` says how it is known."""
    source: TimeSource = "host"
    host_ms: float | None = None
    """How long the calling thread spent on it. On a device that works from a queue, this is not the work."""
    timestamp_ms: float | None = None
    isolated_ms: float | None = None
    cycles: int | None = None
    flops: int | None = None
    """From shapes; None where the operator or its sizes could not be counted."""
    bytes: int | None = None
    """Read and written, or copied: from shapes, not from hardware counters."""
    dtype: str = ""
    shapes: str = ""
    bound: Bound | None = None
    """None on an emulator, and where the time or the device's rates are not known."""
    roof_ms: float | None = None
    """The least time that the device's measured rates allow."""

    @property
    def is_timed(self) -> bool:
        """`time_ms` is the time of its work, not the host's time to queue it."""
        return self.source not in ("dispatch", "upper-bound")


@record
class Lane:
    """Events in columns, in order of their start. Only those of `control` can overlap."""

    kind: LaneKind
    note: str = ""
    """How its times are known."""
    start_ms: list[float] = field(default_factory=list)
    duration_ms: list[float] = field(default_factory=list)
    kernel: list[int] = field(default_factory=list)
    """An index into `Timing.kernels`; -1 for waits and gaps. An event moves the kernel's `bytes` over its `calls`."""
    cause: list[IdleCause] = field(default_factory=list)
    """In the `idle` lane, of each gap."""

    def title_of(self, event: int) -> str:
        """For an event that has no kernel."""
        return f"Idle: {self.cause[event]}" if event < len(self.cause) else "Waiting"


@record
class Track:
    """A step function: each value holds from its time to the next."""

    kind: Literal["traffic", "live", "allocator", "host", "device"]
    title: str
    unit: Literal["B", "B/s"]
    time_ms: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)


@record
class Iteration:
    """One profiled run, on a clock that starts with it. Profiling makes it longer, unless its gaps were scaled."""

    duration_ms: float
    lanes: list[Lane] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    peak_at_ms: float | None = None
    """When the live tensors reach `Memory.peak_bytes`."""
    profiled_ms: float | None = _measured()
    """How long it really took, if the device's idle gaps were shortened to those of a plain run."""


@record
class LiveTensor:
    name: str
    bytes: int
    tensor: str | None = None
    """Its id, unless ONNX Runtime invented it."""


@record
class MemoryPhase:
    """What the process held at the end of a phase of its life, and the most that it held during it."""

    name: PhaseName
    end_ms: float
    """On the clock of `Memory.tracks`."""
    host_bytes: int | None = _measured()
    host_peak_bytes: int | None = _measured()
    device_bytes: int | None = _measured()
    device_peak_bytes: int | None = _measured()


@record
class Memory:
    peak_bytes: int
    """The most that inputs, outputs and intermediate tensors take at once, from shapes. Weights are not included."""
    peak_tensors: list[LiveTensor] = field(default_factory=list)
    """The largest of those alive at the peak."""
    allocator_peak_bytes: int | None = None
    """ONNX Runtime's own figure, where it gives one."""
    host_peak_bytes: int | None = _measured()
    """The most that was resident in a new process that only loaded and ran the model, Python and ONNX Runtime too."""
    device_peak_bytes: int | None = _measured()
    """The most that the same process held on the device, the driver's share too."""
    weight_bytes: int | None = _measured()
    """As they are in the file. A provider may hold them twice, or in another form."""
    device_budget_bytes: int | None = _measured()
    """The most that the system would have let it hold there."""
    device_counter: str | None = _measured()
    is_whole_device: bool | None = _measured()
    """The device's figures are by how much its whole use rose, so other programs can disturb them."""
    host_growth_bytes: int | None = _measured()
    """For each run, where memory kept growing."""
    device_growth_bytes: int | None = _measured()
    phases: list[MemoryPhase] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    """Measured, from just before the model was loaded."""


@record
class ColdStart:
    """From a new process to its first result. The system had the files in its cache."""

    total_ms: float
    import_ms: float
    """Importing ONNX Runtime and finding the device."""
    creation_ms: float
    first_run_ms: float


@record
class Energy:
    """The mean powers behind `Timing.energy_mj`."""

    covers: str
    """What the counter measures, such as the GPU's board."""
    idle_watts: float
    running_watts: float


@record
class Paused:
    pause_ms: float
    latency: Latency
    unpaused_ms: float
    """The same session's median in a tight loop, just before and after."""


@record
class SizeTime:
    """One of the sizes that a single session was run at, in turn."""

    sizes: dict[str, int]
    """Of the dimensions that were given several."""
    first_run_ms: float | None = _measured()
    median_ms: float | None = _measured()
    host_bytes: int | None = _measured()
    """Held after these runs, with what earlier sizes left."""
    device_bytes: int | None = _measured()
    failure: str = ""


@record
class DeviceRates:
    """What the device reaches through this provider, per second."""

    flops: dict[str, float] = field(default_factory=dict)
    """In large matrix products, by element type: `float32`, `float16`, `int8`."""
    memory_bytes: float | None = None
    upload_bytes: float | None = None
    readback_bytes: float | None = None
    round_trip_ms: float | None = None
    """What it costs to read one number back."""
    launch_ms: float | None = None
    """What a kernel costs that has nothing to do."""

    def flops_for(self, dtype: str) -> float:
        """The roof for kernels of this element type. `flops` must not be empty."""
        return self.flops.get(dtype.removeprefix("u")) or self.flops.get("float32") or max(self.flops.values())


@record
class Diagnosis:
    """What limits the whole run. Names from the model stand between backticks."""

    bound: Bound
    text: str
    advice: str = ""
    kernels: list[str] = field(default_factory=list)
    """Ids in `Timing.kernels` of those to blame."""


@record
class Promise:
    """The time that an advertised rate promises, and where the rest of the measured time goes."""

    tops: float
    promised_ms: float
    gap_ms: dict[str, float]
    """By cause, in words. With `promised_ms` it adds up to the median."""


@record
class Timing:
    median_ms: float
    """With inputs and outputs on the host."""
    breakdown_ms: dict[str, float]
    """By the keys of `PART_TITLES`. It adds up to `median_ms`; `unexplained` is negative where the rest exceed that."""
    breakdown_from: Literal["stopwatch", "profile"] = "profile"
    """Whether the phases of a run were timed one by one without the profiler, or are the spans of profiled runs."""
    stopwatch_ms: float | None = None
    """What the phases added up to, also where that was too far from `median_ms` to use them."""
    emulated: bool = False
    """The times are an emulator's or a software adapter's: say so wherever one is shown, and judge none."""
    power_mode: str = ""
    """The provider's option that set the chip's clock for these times, as KEY=VALUE, if it has one."""
    faster_mode: str = ""
    """The same for full speed, if that was not used."""
    graph_capture: str = ""
    """The provider's option that replays launches, as KEY=VALUE, if it has one and that was not used."""
    creation_ms: float | None = None
    first_run_ms: float | None = None
    cold_start: ColdStart | None = _measured()
    paused_median_ms: float | None = _measured()
    """With a pause before each run."""
    paused: Paused | None = _measured()
    new_shape_ms: float | None = _measured()
    """The median of the first runs at each of `sizes` but the first."""
    sizes: list[SizeTime] = field(default_factory=list)
    energy_mj: float | None = _measured()
    """For one run, above what is used when idle."""
    energy: Energy | None = _measured()
    host_io: Latency | None = None
    device_io: Latency | None = None
    """With inputs and outputs resident on the device; None where it has no memory of its own."""
    device_busy_ms: float | None = _measured()
    """How long the device runs kernels in one run."""
    device_idle_ms: dict[IdleCause, float] | None = _measured()
    """The rest of the median, by cause."""
    contradictions: list[str] = field(default_factory=list)
    """Sentences on figures that cannot all be true. With any, the measurement is unsound and has no diagnosis."""
    budget_ms: float | None = None
    diagnosis: Diagnosis | None = None
    promise: Promise | None = None
    flops: int = 0
    """Of the whole model, at the sizes that the run showed."""
    bytes: int = 0
    """That its kernels read and write, from shapes."""
    uncounted_ops: list[str] = field(default_factory=list)
    rates: DeviceRates | None = None
    memory: Memory | None = None
    kernels: list[KernelTime] = field(default_factory=list)
    """In running order."""
    iterations: list[Iteration] = field(default_factory=list)
    typical_iteration: int = 0
    """The one to show first."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the figures were got, and on what could not be measured."""
