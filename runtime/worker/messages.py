"""What the app and a worker say to each other. Files are named relative to the worker's folder."""

import json
from dataclasses import dataclass, field, is_dataclass
from typing import Any, ClassVar, Generic, TypeVar

EVENT_PREFIX = "@onnxscope "
LOG_NAME = "worker.log"
BINDING_NAME = "binding.json"
QUIET = {"session.force_spinning_stop": "1"}
"""For sessions that are timed in turns, or one's idle threads would spin while the next is timed."""
CPU_PROVIDER = "CPUExecutionProvider"
LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
_TYPE = "\0"

Samples = list[list[float]]
"""For each run, the milliseconds of each of its phases."""


def encode(message: object) -> bytes:
    return json.dumps(message, default=lambda each: {_TYPE: type(each).__name__, **vars(each)}).encode("ascii")


def decode(content: bytes | str) -> Any:
    def build(fields: dict[str, Any]) -> Any:
        kind = globals().get(fields.pop(_TYPE, ""))
        return kind(**fields) if isinstance(kind, type) and is_dataclass(kind) else fields

    return json.loads(content, object_hook=build)


@dataclass
class Event:
    """A line from the worker. One with neither `reply` nor `error` only says that the work goes on."""

    stage: str = ""
    """Where a later failure happened."""
    fraction: float | None = None
    reply: str = ""
    """The file that holds the reply."""
    error: str = ""


R = TypeVar("R", covariant=True)


class Task(Generic[R]):
    """A request whose reply is an `R`. Its handler is in `tasks/`.

    Tasks are neither compared nor printed, and making those methods would slow the start of every process.
    """

    stage: ClassVar[str] = "load"
    """What a failure is put down to, until an event says otherwise."""


@dataclass
class Binding:
    """How a worker reaches its provider."""

    execution_provider: str
    plugin_module: str = ""
    """A package with `get_library_path()`, registered unless the runtime has the provider built in."""
    plugin_library: str = ""
    device_type: str = ""
    """Where the provider offers several kinds of device, the one to prefer: `GPU` or `NPU`."""
    adapter: int | str = 0
    """Which of those devices: its position, or part of its name."""
    choosing_options: tuple[str, ...] = ()
    """Provider options by which the provider picks a device itself."""
    virtual_devices_on: str = ""
    """The `sys.platform` on which the plugin is also asked for devices that are not there."""
    stand_in: bool = False
    """The CPU stands in for a provider that is absent, and serves only sessions that ask for the CPU."""
    needs_model_file: bool = False
    """The provider reads the model itself, by its path and with its weights beside it."""
    exact_device: bool = False
    """The provider is always asked for by device, and one of another type will not do."""
    preloads_libraries: bool = False
    """Its vendor's libraries may be in Python packages, where the system does not look."""
    uses_vulkan: bool = False
    trial_options: dict[str, str] = field(default_factory=dict)
    """Provider options without which it cannot start."""
    type_option: str = ""
    """The provider option that is given `device_type`, in a build that has the provider but lists no device for it."""
    nvidia_number_option: str = ""
    """The provider option that picks a GPU by the number that NVIDIA's driver gives it."""
    config_prefix: str = ""
    """Asked for by name, it ignores its options, and reads config entries that have this before their keys."""
    built_in_ignores_device: bool = False
    """Built in, it takes the fastest device whichever it is given."""
    makes_trial_session: bool = True
    """Some providers look for their device only when a session is made."""


@dataclass
class Device:
    execution_provider: str = ""
    name: str = ""
    driver: str = ""
    virtual: bool = False
    """It can be compiled for although it is not there."""
    type: str = ""
    vendor: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    ep_metadata: dict[str, str] = field(default_factory=dict)


@dataclass
class Description:
    """The worker's account of its software and of the device that it bound. It is sent when the worker has started."""

    execution_provider: str = ""
    ort_version: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    overwritten: str = ""
    """A warning, if builds of ONNX Runtime were installed over each other."""
    plugin_details: dict[str, str] = field(default_factory=dict)
    os: str = ""
    architecture: str = ""
    python: str = ""
    is_python_emulated: bool = False
    processor: str = ""
    device: Device | None = None
    devices: list[Device] = field(default_factory=list)
    """All that the provider offers, the fastest first."""
    vulkan_adapters: list[Device] = field(default_factory=list)
    start_ms: float = 0.0
    """What it took to import ONNX Runtime and to bind the provider."""


@dataclass(frozen=True)
class BoundIo:
    """How runs go through fixed buffers. These are the arguments of `bound.BoundModel`."""

    upload: str
    captures: bool
    pinned: bool


@dataclass(frozen=True)
class SessionSpec:
    model: str = ""
    """Empty for the worker's own model, which copies a vector of floats called `x`."""
    weights_dir: str = "."
    libraries: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    level: str = "all"
    disabled_passes: list[str] = field(default_factory=list)
    threads: int = 0
    """How many share the work of one node on the CPU; 0 for ONNX Runtime's own choice."""
    cpu_only: bool = False
    verbose: bool = False
    in_written_order: bool = False
    """Nodes run in the order of the file, which frees tensors soonest, and memory is not planned ahead."""
    by_path: bool = False
    """ONNX Runtime reads the file itself."""
    pins: dict[str, int] = field(default_factory=dict)
    """Sizes for dimensions that the file leaves free."""
    bound_io: BoundIo | None = None
    is_compiled: bool = False
    """It may have compiled programs in files of their own, in `weights_dir`."""


# Sessions


@dataclass
class Assignment:
    """The nodes that the partitioner gave to one provider in one piece, as (name, operator)."""

    provider: str
    nodes: list[tuple[str, str]]

    def __post_init__(self) -> None:
        self.nodes = [(name, op_type) for name, op_type in self.nodes]  # JSON has no tuples.


@dataclass
class Loaded:
    assignments: list[Assignment] = field(default_factory=list)
    seconds: float = 0.0
    log: str = ""
    """All that ONNX Runtime and the provider printed meanwhile. The app fills it in."""


@dataclass(eq=False, repr=False)
class Load(Task[Loaded]):
    session: SessionSpec
    save_to: str = ""


@dataclass(eq=False, repr=False)
class Compile(Task[Loaded]):
    """For a device that may not be here. What is saved is the graph around the compiled parts."""

    session: SessionSpec
    save_to: str
    embeds: bool = False
    """The compiled programs go into that file, and not beside it."""


@dataclass(eq=False, repr=False)
class JudgeCompiled(Task[str]):
    """The name of an `OrtCompiledModelCompatibility`, for what a compiled model says of its provider."""

    session: SessionSpec
    compatibility_info: str


@dataclass(eq=False, repr=False)
class Run(Task[None]):
    session: SessionSpec
    values: str
    """The file of inputs, which is replaced by the outputs."""
    handle: str = ""
    """If given, the session stays loaded under this name until it is released."""
    keep: list[str] = field(default_factory=list)
    """Outputs that stay on the device."""
    feed_back: dict[str, str] = field(default_factory=dict)
    """By input, the kept output of an earlier run that it takes."""
    shared: dict[str, str] = field(default_factory=dict)
    """By kept output, the fed-back input whose buffer it is written into."""


@dataclass(eq=False, repr=False)
class Release(Task[None]):
    handle: str


# Timing


@dataclass
class Caches:
    """What a language model's loop leaves on the device from one step to the next."""

    inputs: list[str]
    outputs: list[str]
    shared: dict[str, str]
    """By output, the input whose buffer it is written into."""
    lengths: dict[str, int] = field(default_factory=dict)
    """By such an input, the tokens that its buffer holds after the step."""


@dataclass
class Stages:
    creation_ms: float
    first_run_ms: float
    uploads: dict[str, int]
    """The bytes of each input that the session keeps on the device."""
    readbacks: dict[str, int]
    warmups: int = 0
    samples: dict[str, Samples] = field(default_factory=dict)
    """`plain` and `empty` runs; on a device with memory of its own also `staged`, `resident` and `drain`."""
    binding_error: str = ""


@dataclass(eq=False, repr=False)
class TimeStages(Task[Stages]):
    """Whole runs, runs taken apart, and runs with everything on the device."""

    session: SessionSpec
    inputs: str
    link: SessionSpec
    """The worker's own model on the provider, through which bytes reach the device."""
    seconds: float
    handle: str = ""
    caches: Caches | None = None


@dataclass
class Turns:
    samples: list[Samples]
    warmups: list[int]


@dataclass(eq=False, repr=False)
class TimeInTurns(Task[Turns]):
    sessions: list[SessionSpec]
    inputs: list[str]
    seconds: float
    handles: list[str]
    """For each session, the handle under which it stays loaded; empty for one that does not."""


@dataclass
class Pace:
    run_ms: float
    """How long each further run takes when runs are queued at once: the device's time or the host's, if longer."""
    queuing_ms: float
    """How long the host takes to queue a run."""


@dataclass(eq=False, repr=False)
class TimeOnDevice(Task[Pace]):
    """A run on made-up inputs on the device, free of the cost of starting it and waiting for it."""

    stage: ClassVar[str] = "run"
    session: SessionSpec
    inputs: dict[str, tuple[str, list[int]]]
    link: SessionSpec
    seconds: float


@dataclass
class Transfers:
    """All are 0 where the device has no memory of its own."""

    upload_ms: float = 0.0
    readback_ms: float = 0.0
    round_trip_ms: float = 0.0


@dataclass(eq=False, repr=False)
class TimeTransfers(Task[Transfers]):
    stage: ClassVar[str] = "run"
    link: SessionSpec
    size: int


@dataclass
class Profiled:
    file: str
    empty_ms: float
    """What a profiled call costs that has nothing to do."""
    activity_error: str = ""
    """Why CUPTI recorded nothing, if it was asked to."""


@dataclass(eq=False, repr=False)
class Profile(Task[Profiled]):
    session: SessionSpec
    inputs: str
    most_runs: int
    seconds: float
    activity: str = ""
    """If given, the file for what CUPTI records of every run but the first."""
    caches: Caches | None = None


# Use as in an app


@dataclass(frozen=True)
class Metered:
    """The device whose counters are wanted: `cpu`, `gpu` or `npu`, and its name."""

    device: str
    adapter: str


@dataclass
class MemoryReading:
    time_ms: float
    """Since about the process's first reading."""
    host_bytes: int | None = None
    host_peak_bytes: int | None = None
    """Since the process started."""
    device_bytes: int | None = None
    device_budget_bytes: int | None = None
    device_counter: str = ""
    is_whole_device: bool = False
    """`device_bytes` is by how much the whole device's use has risen since the first reading."""
    room_bytes: int | None = None
    """All the memory that the device has for a model. Only `ReadMemory` gives it."""


@dataclass(eq=False, repr=False)
class ReadMemory(Task[MemoryReading]):
    metered: Metered


@dataclass
class Runs:
    """Plain runs for about `seconds`, of a session that stays loaded under `handle`."""

    session: SessionSpec
    handle: str
    inputs: str
    seconds: float


@dataclass
class ColdRun:
    """The readings of loading and of the first run end with one taken after it."""

    creation_ms: float
    first_run_ms: float
    before: MemoryReading
    loading: list[MemoryReading]
    first_run: list[MemoryReading]


@dataclass(eq=False, repr=False)
class StartCold(Task[ColdRun]):
    runs: Runs
    metered: Metered


@dataclass(eq=False, repr=False)
class WatchMemory(Task[list[MemoryReading]]):
    """A reading after each run."""

    runs: Runs
    metered: Metered
    most_runs: int


@dataclass
class EnergyTicks:
    """Each tick is a moment at which the counter moved, as [milliseconds, millijoules]."""

    covers: str
    idle: list[list[float]]
    running: list[list[float]]
    run_ms: float
    """The mean of those runs."""


@dataclass(eq=False, repr=False)
class CountEnergy(Task[EnergyTicks | None]):
    runs: Runs
    metered: Metered


@dataclass
class PausedRuns:
    paused_ms: list[float]
    unpaused_ms: list[float]


@dataclass(eq=False, repr=False)
class TimePaused(Task[PausedRuns]):
    runs: Runs
    pause_ms: float


@dataclass(eq=False, repr=False)
class TimeSize(Task[list[float]]):
    """The milliseconds of each run, from the first."""

    runs: Runs


# Our own generation loop


@dataclass
class Counted:
    """An input that follows from how far the text has got."""

    role: str
    """`tokens`, `positions`, `zeros`, `mask`, `past`, `total` or `last`."""
    dtype: str
    shape: list[int]
    """At some step. The loop sets the axes that count tokens."""


@dataclass
class Handover:
    """An output that a later run takes."""

    output: str
    handle: str
    input: str


@dataclass
class LoopStage:
    """One run of a session that stays loaded under `handle`."""

    session: SessionSpec
    handle: str
    inputs: str
    """The file of those inputs that are the same at every step."""
    counted: dict[str, Counted]
    gives: list[Handover]
    logits: str = ""


@dataclass
class LoopSteps:
    tokens: list[int]
    step_ms: list[float]
    """The first is without the encoders."""
    encoder_ms: float
    memory: list[MemoryReading]
    """After the first token and after the last."""


@dataclass(eq=False, repr=False)
class Hold(Task[float]):
    """Load a session, which stays under `handle`. The reply is the seconds that it took."""

    session: SessionSpec
    handle: str


@dataclass(eq=False, repr=False)
class RunLoop(Task[LoopSteps]):
    """Greedy generation. With no `later` stages, every step runs the `first` ones on the whole text."""

    stage: ClassVar[str] = "run"
    encoders: list[LoopStage]
    first: list[LoopStage]
    later: list[LoopStage]
    start: list[int]
    steps: int
    forced: list[int]
    """If given, these follow `start` whatever the model prefers."""
    banned: list[int]
    banned_first: list[int]
    shared_length: int
    """If given, each cache is allocated once for so many tokens, and is both past and present."""
    metered: Metered
    save_to: str = ""
    """A file for `logits`, which has each step's."""
    saves_inputs: bool = False
    """It also gets the last step's inputs, as `HANDLE/INPUT`."""


# onnxruntime-genai


@dataclass
class GenaiLoaded:
    seconds: float
    version: str
    before: MemoryReading
    after: MemoryReading


@dataclass(eq=False, repr=False)
class LoadGenai(Task[GenaiLoaded]):
    """It is given a folder of the worker's own, with this config and these files of `folder`."""

    config: str
    """As JSON."""
    folder: str
    linked: list[str]
    copied: list[str]
    provider: str
    """The config's name for the bound provider."""
    metered: Metered


@dataclass
class GenaiSteps:
    tokens: list[int]
    step_ms: list[float]
    setup_ms: float
    """Making the generator, which allocates the cache."""
    memory: list[MemoryReading]
    """After the first token and after the last."""


@dataclass(eq=False, repr=False)
class GenerateGenai(Task[list[GenaiSteps]]):
    stage: ClassVar[str] = "run"
    prompt: list[int]
    steps: int
    search: dict[str, Any]
    """In place of the config's."""
    count: int = 1
    """So many generations follow each other at once: after a pause, a GPU takes longer over the first token."""
    metered: Metered | None = None
    inputs: str = ""
    """A file of further inputs, such as a sound's features."""
    forced: list[int] = field(default_factory=list)
    end_tokens: list[int] = field(default_factory=list)
    save_to: str = ""
    """A file for `logits`, which has each step's. Only with it are tokens forced."""


# The machine


class Question(Task[R]):
    stage: ClassVar[str] = "start"


@dataclass
class KernelDefinition:
    op_type: str
    domain: str
    versions: list[int]
    types: dict[str, list[str]]


@dataclass(eq=False, repr=False)
class ListKernels(Task[list[KernelDefinition]]):
    pass


@dataclass(eq=False, repr=False)
class FindFiles(Question[bool]):
    paths: list[str]


@dataclass(frozen=True)
class MachineFacts:
    """What the app must know of another machine before it starts a worker there."""

    name: str = ""
    is_windows: bool = False
    is_arm: bool = False
    threads: int = 1
    memory_bytes: int | None = None


@dataclass(eq=False, repr=False)
class DescribeMachine(Question[MachineFacts]):
    pass


@dataclass
class Offer:
    """A provider in Windows ML's catalog."""

    name: str
    state: str
    version: str = ""


@dataclass
class Providers:
    built_in: list[str]
    catalog: list[Offer] | None


@dataclass(eq=False, repr=False)
class ListProviders(Question[Providers]):
    pass


@dataclass
class Picks:
    providers: dict[str, str]
    """By selection policy."""
    errors: dict[str, str]
    devices: list[Device]


@dataclass(eq=False, repr=False)
class AskPolicies(Question[Picks]):
    pass


@dataclass
class QuantizerSettings:
    """In the words of ONNX Runtime's quantizer. A type is the name of a `QuantType`."""

    nodes: list[str]
    activation_type: str
    is_symmetric: bool
    needs_contributed_ops: bool
    has_unsigned_weights: bool
    ranges: dict[str, list[float]]
    overrides: dict[str, dict[str, Any]]


@dataclass(eq=False, repr=False)
class Quantize(Task[None]):
    model: str
    weights_dir: str
    settings: QuantizerSettings
    save_to: str
    """Weights beyond 2 GB go into a file of this name with `.data` after it."""


@dataclass(eq=False, repr=False)
class Download(Task[None]):
    stage: ClassVar[str] = "download"
    name: str
