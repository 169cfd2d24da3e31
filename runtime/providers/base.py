"""What the app knows about one execution provider."""

import copy
import sys
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ...model.errors import InputError
from ..results import Contents, Environment, Evidence, NumberForm, OptimizationLevel, Option
from ..worker.messages import Binding, BoundIo, Description, Device, MachineFacts

ADAPTER = "adapter"
"""The option, known to every provider, that picks a device by part of its name."""
THREADS = "threads"
"""The option, known to every provider, that says how many threads share the work of a node on the CPU."""
IO_BINDING = "io_binding"
"""The option, known to every provider, that binds fixed buffers without graph capture: 1, or `pinned` for large
outputs in pinned memory too. `pinned` also goes with graph capture, where the provider `has_pinned_memory`."""

Refusal = Literal["no-kernel", "unknown-shape"]


@dataclass
class BoundDevice:
    evidence: Evidence
    adapter: str
    driver: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PowerMode:
    """A setting of the provider's that decides how fast the chip is clocked."""

    setting: str
    faster: str = ""
    """The setting to use for full speed; empty if this one gives it. Both are KEY=VALUE."""


@dataclass(frozen=True)
class SpeedOption:
    """An option that makes some models faster, and so is worth timing."""

    setting: str
    """KEY=VALUE."""
    text: str
    """What it does, as an imperative sentence without its full stop."""
    op_types: tuple[str, ...] = ()
    """If given, it matters only to a model that has one of these."""
    is_major: bool = False
    """It changes which kernels run, so what it gains depends on the other steps."""
    caveat: str = ""
    """Why it is only approximate."""


EVERY_MAKER = ("AMD", "Intel", "NVIDIA", "Qualcomm")
CONVOLUTIONS = ("Conv", "ConvTranspose")
_SOFTWARE_ADAPTERS = ("llvmpipe", "lavapipe", "swiftshader", "basic render")


def is_software_adapter(name: str) -> bool:
    return any(sign in name.lower() for sign in _SOFTWARE_ADAPTERS)


class Provider:
    """Subclass this in a file of its own in this folder, and name an instance `PROVIDER`."""

    id: str
    title: str
    execution_provider: str
    device: Literal["cpu", "gpu", "npu"] = "gpu"
    compiles: bool = False
    """It compiles whole partitions, so ONNX Runtime cannot save the graph that it runs."""
    needs_static_shapes: bool = False
    max_rank: int | None = None
    emulated_flops_per_s: float | None = None
    """Roughly, where its emulator is so slow that a real model takes minutes."""
    options: tuple[Option, ...] = ()
    preference: int = 50
    """The lowest among those on real hardware is the default."""
    plugin_module: str = ""
    options_type: str = ""
    """Where C and C# add it only through options of its own type: the X of `OrtXProviderOptions`."""
    recipe: str = ""
    """The name of the managed runtime that has it."""
    in_catalog: bool = False
    """Windows ML can download it."""
    catalog_note: str = ""
    npu_makers: tuple[str, ...] = ()
    gpu_makers: tuple[str, ...] = ()
    """Whose chips it drives, from `EVERY_MAKER`. It is offered for such a chip while that has no provider."""
    fatal_words: str = ""
    """What it logs when it gives up on its device, after which ONNX Runtime carries on with the CPU."""
    machine_errors: tuple[str, ...] = ()
    """Words by which its errors say that the machine failed it, as when the device is lost or full."""
    needs: str = ""
    """Ends the sentence 'It needs …', for when it is installed but does not start."""
    own_passes: ClassVar[dict[str, str]] = {}
    """What each pass that it adds to ONNX Runtime's does, in a sentence. They cannot be switched off."""
    compiling_pass: str = ""
    """The one of those that joins nodes into compiled kernels, if any does."""
    default_level: OptimizationLevel = "all"
    session_config: ClassVar[dict[str, str]] = {}
    """Entries that every session gets unless the user sets them."""
    graph_capture: str = ""
    """The KEY=VALUE option with which it records a run's launches once and replays them. That needs fixed shapes,
    every node on the device, and inputs and outputs bound to buffers that stay there."""
    replays_single_kernels: bool = False
    """Copies of a kernel can be captured as they are, with inputs that were bound from the host."""
    detours: tuple[str, ...] = ()
    """KEY=VALUE options that route round its faster kernels, and so round the faults in them. `fix` tries each."""
    speed_options: tuple[SpeedOption, ...] = ()
    """`tune` tries each."""
    cure_for_pauses: str = ""
    """A sentence, if there is a way to keep it fast between runs."""
    cure_for_new_sizes: str = ""
    """A sentence, if there is a way to make its first run at a new size cheaper."""
    computes_float32_as: Literal["float32", "tensorfloat32", "float16", "bfloat16"] | None = None
    """By default float16 on an NPU, and float32 elsewhere. Its outputs are judged by this."""
    upload: Literal["in-place", "copier", "rebinding"] = "copier"
    """How new values get into a buffer on its device; see `worker.bound.Buffers`."""
    has_pinned_memory: bool = False
    """`io_binding=pinned` works, and is worth trying where outputs of a megabyte or more are read back."""
    has_device_arena: bool = False
    """It takes its device's memory through ONNX Runtime's arena, in regions that double."""
    runtime_bytes: int = 0
    """What it takes of its device's memory before it holds any model."""
    spoiling_errors: tuple[str, ...] = ()
    """Words by which its errors say that the process cannot go on using the device."""
    programs_per_batch: int | None = None
    """How many programs it gathers before it sends them to the device, if it times them on a clock of its own."""
    needs_symmetric_scales: bool = False
    """It takes quantized tensors only if they are signed, with a zero point of 0."""
    refusal_words: ClassVar[dict[Refusal, str]] = {}
    """What it logs of a node that it refuses for each of these reasons."""
    in_place_caches: ClassVar[dict[str, dict[int, int]]] = {}
    """Operators that are right only if a cache's output is bound to its input's buffer: the input's position by the
    output's."""
    has_narrow_norms: bool = False
    """Its float16 norms hold their mean square in float16 too, whatever `stash_type` says."""
    pattern_only_ops: tuple[str, ...] = ()
    """Operators that it takes only as part of a pattern that it fuses, and reports as unsupported otherwise."""
    driver_title: str = "driver"
    """What its makers call the thing whose version is given as the driver's."""
    genai_names: tuple[str, ...] = ()
    """What a config of onnxruntime-genai calls it, the usual name first. Case does not count."""
    genai_device_cache: str = ""
    """The KEY=VALUE option without which onnxruntime-genai keeps the cache in the host's memory, if it needs one."""
    predicts: str = ""
    """The id of the real provider, if this one only predicts."""
    vendor: str = ""
    """Its folder in compiler/vendors, if placing nodes on it takes code of its own."""
    machine: MachineFacts | None = None
    """Where it runs, if that is another machine."""

    def on(self, machine: MachineFacts | None) -> "Provider":
        provider = copy.copy(self)
        provider.machine = machine
        return provider if machine else self

    @property
    def variants(self) -> tuple[str, ...]:
        """Options that reach further devices, each worth its own line in a list of providers."""
        return ()

    @property
    def queues_work(self) -> bool:
        """A kernel call returns before the device has done the work."""
        return self.device == "gpu"

    @property
    def capture_key(self) -> str:
        """The KEY of `graph_capture`."""
        return self.graph_capture.partition("=")[0]

    @property
    def number_forms(self) -> tuple[NumberForm, ...]:
        """Those that it runs well. The first is what `quantize` makes for it."""
        return ("fp16", "w8a8") if self.device == "gpu" else ("w8a8",)

    @property
    def wants_signed_weights(self) -> bool:
        """Others get unsigned ones. A CPU without VNNI saturates when it multiplies unsigned bytes by signed ones."""
        return self.device == "npu" or self.needs_symmetric_scales

    @property
    def cure_for_slow_loading(self) -> str:
        if self.compiles:
            return "`onnxscope tune` saves the compiled model, which loads without compiling."
        return "Save the optimized model with `optimized_model_filepath`, and load that with optimizations off."

    def configured(self, chosen: dict[str, str]) -> "Provider":
        """The provider as these options make it, where they change the kind of device."""
        return self

    def choose_adapter(self, chosen: dict[str, str]) -> str:
        """The device that the options name, if they name one."""
        return chosen.get(ADAPTER, "")

    def binding(self) -> Binding:
        return Binding(self.execution_provider, self.plugin_module, device_type=self.device.upper())

    def is_in(self, contents: Contents) -> bool:
        """Whether a runtime has this provider, although it may still lack the device."""
        ready = [each.name for each in contents.catalog or () if each.state != "not-downloaded"]
        names = {name.lower() for name in (*contents.execution_providers, *ready)}
        package = self.plugin_module.replace("_", "-")
        has_plugin = bool(package) and any(name.startswith(package) for name in contents.packages)
        return has_plugin or self.execution_provider.lower() in names

    def variables(self) -> dict[str, str]:
        """Environment variables for the worker, where the user has not set them."""
        return {}

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        """What ONNX Runtime is given for the user's options."""
        return chosen

    def captures(self, chosen: dict[str, str]) -> bool:
        return any(chosen.get(key, "").lower() in ("1", "true") for key in self._capture_keys())

    def without_capture(self, chosen: dict[str, str]) -> dict[str, str]:
        """Options that put the nodes where capture would, but load even if some are on the CPU."""
        return {key: value for key, value in chosen.items() if key not in self._capture_keys()}

    def with_capture_off(self, chosen: dict[str, str]) -> dict[str, str]:
        return chosen | {key: "0" for key in self._capture_keys() if key in chosen}

    def _capture_keys(self) -> list[str]:
        key = self.capture_key
        return [key, self.binding().config_prefix + key] if key else []

    @property
    def genai_name(self) -> str:
        return next(iter(self.genai_names), self.execution_provider)

    def is_named(self, name: str) -> bool:
        """By a config of onnxruntime-genai."""
        return name.lower() in map(str.lower, (*self.genai_names, self.execution_provider))

    def from_genai(self, options: dict[str, str]) -> dict[str, str]:
        """What onnxruntime-genai sets for the provider options of a config."""
        return options

    def to_genai(self, chosen: dict[str, str]) -> dict[str, str]:
        """The other way round. A key that stays a session config entry goes beside the provider options."""
        return chosen

    def genai_device(self, device: Device) -> dict[str, str]:
        """Provider options that lead onnxruntime-genai to this device, where it does not choose among ORT's."""
        return {}

    def bound_io(self, chosen: dict[str, str]) -> BoundIo | None:
        """How the user's options have it run; None for plain runs."""
        captures, asked = self.captures(chosen), chosen.get(IO_BINDING, "0")
        allowed = ("0", "1", "pinned") if self.has_pinned_memory else ("0", "1")
        if asked not in allowed:
            raise InputError(f"On {self.title}, {IO_BINDING} is one of {', '.join(allowed)}, not '{asked}'.")
        return BoundIo(self.upload, captures, asked == "pinned") if captures or asked != "0" else None

    def force_cpu_options(self, node_names: list[str]) -> dict[str, str] | None:
        """Options that make the provider leave these nodes alone, or None if it has none."""
        return None

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        """The device really bound, from the worker's account of it."""
        device = description.device or Device()
        name = device.name
        if device.virtual:
            return BoundDevice("compiled", name, notes=["A virtual device: it is compiled for, and nothing runs."])
        emulated = is_software_adapter(name) or (device.type == "CPU" and self.device != "cpu")
        return BoundDevice("emulated" if emulated else "hardware", name or self.title, device.driver)

    def explain_error(self, error: str, log: str) -> str | None:
        """Plain words for an error that this provider is known for. `log` is what it printed last."""
        return None

    def sdk_version(self, environment: Environment) -> str:
        """The start of what it writes into a compiled model as `ep_sdk_version`; empty if that is not known."""
        return ""

    def power_mode(self, chosen: dict[str, str]) -> PowerMode | None:
        """It is stated with every time."""
        return None

    def uses_cupti(self, chosen: dict[str, str]) -> bool:
        """Whether NVIDIA's profiling library is asked for the times of its kernels."""
        return False

    def counter_options(self, file: str) -> dict[str, str]:
        """Options that make the provider count cycles for each node into a file; empty if it cannot."""
        return {}

    def read_counters(self, text: str) -> list[Counter[str]]:
        """From that file: for each execution of a partition, in order, the cycles by node name."""
        return []

    def how_to_get(self) -> str:
        if self.recipe:
            return f"Run `onnxscope runtimes add {self.recipe}`."
        if self.in_catalog:
            return "Run `onnxscope runtimes add winml`." if sys.platform == "win32" else "It needs Windows ML."
        return f"Adopt a Python whose ONNX Runtime has it: `onnxscope runtimes add {self.id} --python COMMAND`."
