"""Qualcomm's NPU. On x64 this is its real compiler, with an emulator for the chip."""

import copy
import csv
import re
import sys
from collections import Counter
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

from ...model.errors import InputError
from ..results import Environment, NumberForm, Option
from ..worker.hardware import is_arm
from ..worker.messages import Binding, Description
from .base import BoundDevice, PowerMode, Provider, Refusal, SpeedOption


class Chip(NamedTuple):
    title: str
    soc_model: int
    htp_arch: int


CHIPS = {
    "x-elite": Chip("Snapdragon X Elite", 60, 73),
    "x2-elite": Chip("Snapdragon X2 Elite", 88, 81),
    "8-gen-2": Chip("Snapdragon 8 Gen 2", 43, 73),
    "8-gen-3": Chip("Snapdragon 8 Gen 3", 57, 75),
    "8-elite": Chip("Snapdragon 8 Elite", 69, 79),
}
_BACKENDS: dict[str, tuple[Literal["cpu", "gpu", "npu"], str]] = {
    "htp": ("npu", "Qualcomm NPU"),
    "gpu": ("gpu", "Qualcomm GPU"),
    "cpu": ("cpu", "Qualcomm's CPU backend"),
}
_BACKEND_LIBRARY = re.compile(r"(?i)Qnn([a-z]+)\.(dll|so)$")
_MODE = "htp_performance_mode"
_FAST_MODES = ("burst", "sustained_high_performance", "high_performance")
_SAVING_MODES = (
    "balanced",
    "low_balanced",
    "high_power_saver",
    "power_saver",
    "low_power_saver",
    "extreme_power_saver",
)
_MODES = ("default", *_FAST_MODES, *_SAVING_MODES)
_OP_NUMBER = re.compile(r"[: ]OpId_\d+|\s*\(cycles\)")
_ERRORS = {
    "Dynamic shape is not supported yet": "it accepted a node whose shapes are not fixed, then could not compile it. "
    "Pin them with --dim NAME=N.",
    "Having zero graph inputs is not supported": "it made a partition of constants alone, which it cannot compile. "
    "That happens beside nodes that it refuses, often for their symbolic dimensions: pin those with --dim NAME=N.",
}


def _chosen_chip(options: dict[str, str], is_on_arm: bool) -> Chip | None:
    """None where the chip is the machine's own, or the user gave QNN's numbers."""
    if "chip" not in options and ("soc_model" in options or is_on_arm):
        return None
    name = options.get("chip", "x-elite")
    if name not in CHIPS:
        raise InputError(f"There is no chip called '{name}'. Choose from {', '.join(CHIPS)}.")
    return CHIPS[name]


def _backend(options: dict[str, str]) -> str:
    if "backend_type" in options and "backend_path" in options:
        raise InputError("Give QNN either backend_type or backend_path, not both.")
    library = _BACKEND_LIBRARY.search(options.get("backend_path", ""))
    name = (library[1] if library else options.get("backend_type", "htp")).lower()
    if name not in _BACKENDS:
        raise InputError(f"QNN's backends that run a model are {', '.join(_BACKENDS)}, not '{name}'.")
    return name


class Qnn(Provider):
    id = "qnn"
    genai_names = ("QNN",)
    genai_device_cache = "enable_htp_shared_memory_allocator=1"
    title = "Qualcomm NPU"
    execution_provider = "QNNExecutionProvider"
    device = "npu"
    compiles = True
    needs_static_shapes = True
    max_rank = 5
    emulated_flops_per_s = 3e8
    preference = 30
    plugin_module = "onnxruntime_qnn"
    recipe = "qnn"
    in_catalog = True
    fatal_words = "QNN SetupBackend failed"
    needs = "a Snapdragon, or an x64 machine for its emulator"
    vendor = "qnn"
    speed_options = (
        SpeedOption(f"{_MODE}=burst", "Run the NPU at its highest clock, which uses more power"),
        SpeedOption("htp_graph_finalization_optimization_mode=3", "Let the compiler search for longer"),
        SpeedOption("vtcm_mb=8", "Use 8 MB of the NPU's own memory"),
        SpeedOption("offload_graph_io_quantization=0", "Quantize inputs and outputs on the NPU", ("QuantizeLinear",)),
    )
    cure_for_pauses = f"`{_MODE}=sustained_high_performance` holds the NPU's clock up, and uses more power."
    driver_title = "QAIRT"
    npu_makers = ("Qualcomm",)
    backend = "htp"
    refusal_words: ClassVar[dict[Refusal, str]] = {
        "no-kernel": "are not supported by",
        "unknown-shape": "Cannot get shape",
    }
    pattern_only_ops = ("Erf", "DynamicQuantizeLinear", "MatMulInteger", "ConvInteger")
    options = (
        Option("chip", "Chip", tuple((name, chip.title) for name, chip in CHIPS.items())),
        Option(_MODE, "Performance mode", tuple((mode, mode.replace("_", " ").capitalize()) for mode in _MODES)),
        Option("backend_type", "Device", (("htp", "NPU"), ("gpu", "GPU"))),
        Option("offload_graph_io_quantization", "Quantize inputs and outputs on", (("1", "CPU"), ("0", "NPU"))),
    )

    @property
    def _is_on_arm(self) -> bool:
        return self.machine.is_arm if self.machine else is_arm()

    @property
    def variants(self) -> tuple[str, ...]:
        return ("backend_type=gpu",) if self._is_on_arm else ()

    @property
    def number_forms(self) -> tuple[NumberForm, ...]:
        return ("w8a16", "w8a8", "fp16") if self.backend == "htp" else super().number_forms

    def configured(self, chosen: dict[str, str]) -> Provider:
        provider = copy.copy(self)
        provider.backend = _backend(chosen)
        provider.device, provider.title = _BACKENDS[provider.backend]
        return provider

    def binding(self) -> Binding:
        # Only the NPU has an emulator, which is listed as a CPU.
        trial = {"backend_type": self.backend}
        return replace(super().binding(), trial_options=trial, exact_device=self.backend != "htp")

    def variables(self) -> dict[str, str]:
        # The package picks its libraries by platform.machine(), which an emulated Python 3.11 reads from here.
        is_windows = self.machine.is_windows if self.machine else sys.platform == "win32"
        return {"PROCESSOR_ARCHITEW6432": "ARM64"} if is_windows and self._is_on_arm else {}

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        options = {key: value for key, value in chosen.items() if key != "chip"}
        if "backend_path" not in options:
            options["backend_type"] = _backend(chosen)
        if _MODE in options:  # QNN would carry on in its default mode, and the times would be mislabelled.
            options[_MODE] = options[_MODE].lower()
            if options[_MODE] not in _MODES:
                raise InputError(f"QNN's {_MODE} is one of {', '.join(_MODES)}, not '{chosen[_MODE]}'.")
        chip = _chosen_chip(chosen, self._is_on_arm) if _backend(chosen) == "htp" else None
        return ({"soc_model": str(chip.soc_model), "htp_arch": str(chip.htp_arch)} if chip else {}) | options

    def sdk_version(self, environment: Environment) -> str:
        return environment.driver if environment.driver.count(".") == 2 else ""

    def power_mode(self, chosen: dict[str, str]) -> PowerMode | None:
        mode = chosen.get(_MODE, "default").lower()
        faster = "" if mode in _FAST_MODES else f"{_MODE}=burst"
        return PowerMode(f"{_MODE}={mode}", faster) if self.backend == "htp" else None

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        device = super().identify(description, chosen)
        device.driver = device.driver or description.plugin_details.get("qnn_version", "")
        # The package's x64 libraries hold only the emulator, even where an NPU is listed.
        has_x64_libraries = description.plugin_details and description.architecture.lower() in ("amd64", "x86_64")
        if self.backend == "htp" and has_x64_libraries and device.evidence == "hardware":
            device = BoundDevice("emulated", "", description.plugin_details.get("qnn_version", ""))
        if device.evidence == "emulated":
            chip = _chosen_chip(chosen, self._is_on_arm)
            device.adapter = f"{chip.title if chip else 'Qualcomm NPU'} (emulator)"
            device.notes.append(
                "Qualcomm's compiler and emulator: placement is real, times say nothing about the chip."
            )
        return device

    def explain_error(self, error: str, log: str) -> str | None:
        if "QNN_DEVICE_ERROR_INVALID_CONFIG" in error + log:
            return "it does not know this chip. Check soc_model and htp_arch, or name one with the option chip."
        return next((words for sign, words in _ERRORS.items() if sign in error), None)

    def counter_options(self, file: str) -> dict[str, str]:
        return {"profiling_level": "detailed", "profiling_file_path": file} if self.backend == "htp" else {}

    def read_counters(self, text: str) -> list[Counter[str]]:
        executions: list[Counter[str]] = []
        nodes: Counter[str] = Counter()
        for row in csv.DictReader(text.splitlines()):
            if row.get("Message") == "NODE" and row.get("Unit of Measurement") == "CYCLES" and row["Time"].isdecimal():
                nodes[_OP_NUMBER.sub("", row["Event Identifier"] or "")] += int(row["Time"])
            elif row.get("Message") == "EXECUTE":
                executions.append(nodes)
                nodes = Counter()
        return executions


PROVIDER = Qnn()
