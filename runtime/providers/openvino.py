"""Intel's OpenVINO. On Windows it can compile for NPUs that the machine does not have."""

import copy
import json
import sys
from dataclasses import replace
from typing import Literal

from ...model.errors import InputError
from ..results import Option
from ..worker.messages import Binding, Description
from .base import BoundDevice, Provider, SpeedOption

# By OpenVINO's number for the platform.
CHIPS = {
    "4000": ("lunar-lake", "Lunar Lake"),
    "5010": ("panther-lake", "Panther Lake"),
    "5020": ("wildcat-lake", "Wildcat Lake"),
    "6010": ("nova-lake", "Nova Lake"),
}
_DEVICES: dict[str, Literal["cpu", "gpu", "npu"]] = {"NPU": "npu", "GPU": "gpu", "CPU": "cpu"}


class OpenVino(Provider):
    id = "openvino"
    genai_names = ("OpenVINO",)
    title = "Intel OpenVINO"
    execution_provider = "OpenVINOExecutionProvider"
    device = "npu"
    compiles = True
    preference = 30
    plugin_module = "onnxruntime_ep_openvino"
    recipe = "openvino"
    in_catalog = True
    needs = "an Intel NPU or GPU with its driver; on Windows it can also compile without one"
    vendor = "openvino"
    npu_makers = gpu_makers = ("Intel",)
    computes_float32_as = "float16"
    options = (
        Option("chip", "Chip", (("", "This machine's, or else Lunar Lake"), *CHIPS.values())),
        Option("device_type", "Device", tuple((name, name) for name in _DEVICES)),
    )

    @property
    def variants(self) -> tuple[str, ...]:
        return ("device_type=GPU",)

    def configured(self, chosen: dict[str, str]) -> Provider:
        kind = chosen.get("device_type", "NPU")
        if kind.upper() not in _DEVICES:
            raise InputError(f"OpenVINO's device_type is one of {', '.join(_DEVICES)}, not '{kind}'.")
        provider = copy.copy(self)
        provider.device = _DEVICES[kind.upper()]
        hint = json.dumps({kind.upper(): {"PERFORMANCE_HINT": "LATENCY"}})
        provider.speed_options = (SpeedOption(f"load_config={hint}", "Compile for the lowest latency"),)
        return provider

    def choose_adapter(self, chosen: dict[str, str]) -> str:
        name, platforms = chosen.get("chip", ""), {name: platform for platform, (name, _) in CHIPS.items()}
        if name and name not in platforms and not name.isdecimal():
            raise InputError(f"There is no chip called '{name}'. Choose from {', '.join(platforms)}.")
        return platforms.get(name, name) or super().choose_adapter(chosen)

    def binding(self) -> Binding:
        # Only its Windows package has the NPU compiler.
        return replace(
            super().binding(),
            virtual_devices_on="win32",
            exact_device=True,
            needs_model_file=True,
            type_option="device_type",
        )

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in chosen.items() if key not in ("chip", "device_type")}

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        bound, device = super().identify(description, chosen), description.device
        if device is None:
            bound.adapter = f"The {self.device.upper()} that OpenVINO picks"
        elif device.virtual:
            platform = device.ep_metadata.get("npu_platform", "")
            bound.adapter = f"{CHIPS[platform][1]} NPU" if platform in CHIPS else f"Intel NPU {platform}"
            bound.driver = device.ep_metadata.get("version", "").partition("+")[0]
            bound.notes = ["Intel's compiler without the chip: placement is real, and nothing can run."]
        return bound

    def explain_error(self, error: str, log: str) -> str | None:
        text = f"{error}\n{log}"
        if "Missing upper bound" in text or "to_shape was called on a dynamic shape" in text:
            return "the NPU needs fixed shapes. Pin the dimensions with --dim NAME=N, or export with fixed sizes."
        return None

    def how_to_get(self) -> str:
        extra = "" if sys.platform == "win32" else " Here it needs Intel hardware; only Windows can compile without."
        return super().how_to_get() + extra


PROVIDER = OpenVino()
