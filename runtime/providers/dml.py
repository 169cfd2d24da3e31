"""DirectML, in onnxruntime-directml and onnxruntime-windowsml."""

import copy
import re
import sys
import sysconfig
from dataclasses import replace
from typing import ClassVar

from ...model.errors import InputError
from ..results import Contents, Option
from ..worker.messages import Binding, Description, Device
from .base import EVERY_MAKER, BoundDevice, Provider, SpeedOption, is_software_adapter

_BUILDS = ("onnxruntime-directml", "onnxruntime-windowsml")
_OFF_ON = (("0", "Off"), ("1", "On"))
_ALLOWED = {
    "performance_preference": ("default", "high_performance", "minimum_power"),
    "device_filter": ("gpu", "npu", "any"),
    "disable_metacommands": ("false", "true"),
}
_SPELLINGS = {"0": "false", "1": "true"}
_CAPTURE, _GENAI_CAPTURE = "ep.dml.enable_graph_capture", "enable_graph_capture"
_NEW_SESSION = "A program must create its session again after this."
_ERRORS = {
    "887A0006": "the GPU took too long over one piece of work, and Windows reset it (887A0006, device hung). "
    f"Try smaller dimensions, a newer driver, or ep.dml.disable_graph_fusion=1. {_NEW_SESSION}",
    "887A0005": "Windows took the GPU away (887A0005, device removed): its driver failed, was updated or ran out of "
    f"memory. An earlier node may be to blame. Try smaller dimensions, or disable_metacommands=true. {_NEW_SESSION}",
    "887A0007": f"the GPU was reset after a bad command (887A0007, device reset). Try a newer driver. {_NEW_SESSION}",
    "887A0020": "the GPU's driver failed (887A0020, driver internal error). "
    "Try a newer driver, or disable_metacommands=true, which avoids the driver's own kernels.",
    "887A0004": "this adapter or its driver does not support DirectML (887A0004). It needs Direct3D 12.",
    "8007000E": "the GPU ran out of memory (8007000E). Try smaller dimensions, or float16 weights.",
    "80070057": 'it accepted an operator, then refused its shapes or attributes (80070057, "the parameter is '
    'incorrect").',
    "8007023E": "an operator failed inside DirectML (8007023E), as it does when it refuses shapes that are known only "
    "at run time.",
    "Invalid Filter provided": "this build of ONNX Runtime offers DirectML for GPUs only. Leave device_filter out.",
    "No devices detected": "it found no adapter. It needs a GPU with Direct3D 12, and refuses the software one.",
    "IsSoftwareAdapter": "it refuses Windows' software adapter, and this machine has no other.",
    "cannot use the graph capture feature": "graph capture needs every node on DirectML, and no If, Loop or Scan.",
}


class DirectMl(Provider):
    id = "dml"
    genai_names = ("dml",)
    title = "DirectML"
    execution_provider = "DmlExecutionProvider"
    preference = 20
    recipe = "winml" if sysconfig.get_platform() == "win-arm64" else "directml"
    gpu_makers = EVERY_MAKER
    needs = "a GPU with Direct3D 12; Windows' software adapter is refused"
    vendor = "directml"
    upload = "rebinding"  # A buffer from anywhere but the session may be on another Direct3D device.
    in_place_caches: ClassVar[dict[str, dict[int, int]]] = {"GroupQueryAttention": {1: 3, 2: 4}}
    has_narrow_norms = True
    machine_errors = ("8007000E", "887A0004", "887A0005")
    graph_capture = f"{_CAPTURE}=1"
    speed_options = (
        SpeedOption("ep.dml.enable_cpu_sync_spinning=1", "Keep a CPU core awake while it waits for the GPU"),
        SpeedOption("disable_metacommands=true", "Use DirectML's kernels in place of the driver's", is_major=True),
    )
    replays_single_kernels = True
    detours = ("disable_metacommands=true", "ep.dml.disable_graph_fusion=1")
    cure_for_pauses = "`ep.dml.enable_cpu_sync_spinning=1` keeps the CPU awake while it waits for the GPU."
    cure_for_new_sizes = "A session for each size, with its dimensions pinned, also lets DirectML fuse the graph."
    compiling_pass = "DmlGraphFusionTransformer"
    own_passes: ClassVar[dict[str, str]] = {
        "DmlOperatorFusionTransformer": "Folds an activation into the DirectML operator before it.",
        compiling_pass: "Compiles connected DirectML nodes with static shapes into one graph.",
        "DmlRuntimeGraphFusionTransformer": "Groups DirectML nodes into graphs that are compiled at the first run.",
        "STFTDecomposition": "Rewrites STFT as convolutions.",
    }
    options = (
        Option("disable_metacommands", "The driver's own kernels", (("false", "On"), ("true", "Off"))),
        Option("ep.dml.disable_graph_fusion", "Graph fusion", (("0", "On"), ("1", "Off"))),
        Option(_CAPTURE, "Graph capture", _OFF_ON),
        Option("ep.dml.enable_cpu_sync_spinning", "Spin while waiting for the GPU", _OFF_ON),
        Option("ep.dml.disable_memory_arena", "Memory arena", (("0", "On"), ("1", "Off"))),
        Option("device_filter", "Kind of adapter", (("gpu", "GPU"), ("npu", "NPU, where the build has it"))),
    )

    def configured(self, chosen: dict[str, str]) -> Provider:
        provider = copy.copy(self)
        provider.device = "npu" if chosen.get("device_filter") == "npu" else "gpu"
        return provider

    def binding(self) -> Binding:
        # Asked for by name, it keeps each session's Direct3D device until the process ends.
        choosing = ("device_id", "performance_preference", "device_filter")
        # It lists only GPUs as devices, also where its options can reach an NPU.
        return replace(super().binding(), device_type="GPU", exact_device=True, choosing_options=choosing)

    def is_in(self, contents: Contents) -> bool:
        if contents.execution_providers:
            return super().is_in(contents)
        return not contents.packages.keys().isdisjoint(_BUILDS)

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        options = dict(chosen)
        for key in _ALLOWED.keys() & options.keys():
            options[key] = _SPELLINGS.get(options[key], options[key].lower())
            if options[key] not in _ALLOWED[key]:
                raise InputError(f"DirectML's {key} is one of {', '.join(_ALLOWED[key])}, not '{chosen[key]}'.")
        if not options.get("device_id", "0").isdecimal():
            raise InputError("DirectML's device_id is a number. To choose by name, write adapter=NAME.")
        # These are what happens anyway, and naming them would take the choice of adapter away from us.
        unsaid = (("device_filter", "gpu"), ("performance_preference", "default"))
        return {key: value for key, value in options.items() if (key, value) not in unsaid}

    def from_genai(self, options: dict[str, str]) -> dict[str, str]:
        """It makes the device itself, passes no option on, and captures unless it is told not to."""
        device = {"device_id": index} if (index := options.get("device_index", "")).isdecimal() else {}
        return device | {_CAPTURE: "0" if options.get(_GENAI_CAPTURE) == "0" else "1"}

    def to_genai(self, chosen: dict[str, str]) -> dict[str, str]:
        entries = {key: value for key, value in chosen.items() if "." in key and key != _CAPTURE}
        device = {"device_index": chosen["device_id"]} if "device_id" in chosen else {}
        return entries | device | ({_GENAI_CAPTURE: str(int(self.captures(chosen)))} if _CAPTURE in chosen else {})

    def genai_device(self, device: Device) -> dict[str, str]:
        luid = device.metadata.get("LUID", "")
        return {"luid": "{}:{}".format(*divmod(int(luid), 2**32))} if luid.isdecimal() else {}

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        device = _adapter_used(description, self.provider_options(chosen))
        if device is None:
            return BoundDevice("hardware", f"The {self.device.upper()} that DirectML picks")
        bound = super().identify(replace(description, device=device), chosen)
        if is_software_adapter(bound.adapter):
            bound.notes.append("A software adapter: placement and results are real, times say nothing about a GPU.")
        return bound

    def explain_error(self, error: str, log: str) -> str | None:
        text = f"{error}\n{log}"
        signs = (sign for sign in _ERRORS if re.search(rf"(?<![0-9A-F.]){sign}(?![0-9A-F])", text, re.IGNORECASE))
        return _ERRORS.get(next(signs, ""))

    def how_to_get(self) -> str:
        if sys.platform == "win32":
            return super().how_to_get()
        return "DirectML needs Windows. `-p dml-predicted` predicts its placement here."


def _adapter_used(description: Description, options: dict[str, str]) -> Device | None:
    """DirectML's own options overrule the device that the worker chose. `devices` has the fastest first."""
    devices = description.devices
    if "device_id" in options:
        return next((each for each in devices if each.metadata.get("DxgiAdapterNumber") == options["device_id"]), None)
    if "device_filter" in options:
        return None
    if "performance_preference" in options and devices:
        return devices[-1 if options["performance_preference"] == "minimum_power" else 0]
    return description.device


PROVIDER = DirectMl()
