"""What the app knows about one execution provider."""

import sys
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from ..results import Contents, Evidence, OptimizationLevel, Option

ADAPTER = "adapter"
"""The option, known to every provider, that picks a device by part of its name."""


@dataclass
class Binding:
    """How a worker reaches the provider. It travels to the worker as JSON."""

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
    preloads_cuda: bool = False
    module_options: dict[str, str] = field(default_factory=dict)
    """Provider options whose values come from functions of `plugin_module`, by name."""


@dataclass
class BoundDevice:
    evidence: Evidence
    adapter: str
    driver: str = ""
    notes: list[str] = field(default_factory=list)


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
    options: tuple[Option, ...] = ()
    preference: int = 50
    """The lowest among those on real hardware is the default."""
    plugin_module: str = ""
    recipe: str = ""
    """The name of the managed runtime that has it."""
    in_catalog: bool = False
    """Windows ML can download it."""
    catalog_note: str = ""
    fatal_words: str = ""
    """What it logs when it gives up on its device, after which ONNX Runtime carries on with the CPU."""
    needs: str = ""
    """Ends the sentence 'It needs …', for when it is installed but does not start."""
    variants: tuple[str, ...] = ()
    """Options that reach further devices, each worth its own line in a list of providers."""
    default_level: OptimizationLevel = "all"
    session_config: ClassVar[dict[str, str]] = {}
    """Entries that every session gets unless the user sets them."""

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

    def force_cpu_options(self, node_names: list[str]) -> dict[str, str] | None:
        """Options that make the provider leave these nodes alone, or None if it has none."""
        return None

    def identify(self, description: dict[str, Any], chosen: dict[str, str]) -> BoundDevice:
        """The device really bound, from the worker's `describe` task."""
        device = description["device"] or {}
        name = device.get("name", "")
        if device.get("virtual"):
            return BoundDevice("compiled", name, notes=["A virtual device: it is compiled for, and nothing runs."])
        emulated = is_software_adapter(name) or (device.get("type") == "CPU" and self.device != "cpu")
        return BoundDevice("emulated" if emulated else "hardware", name or self.title, device.get("driver", ""))

    def explain_error(self, text: str) -> str | None:
        """Plain words for an error that this provider is known for."""
        return None

    def how_to_get(self) -> str:
        if self.recipe:
            return f"Run `onnxscope runtimes add {self.recipe}`."
        if self.in_catalog:
            return "Run `onnxscope runtimes add winml`." if sys.platform == "win32" else "It needs Windows ML."
        return f"Adopt a Python whose ONNX Runtime has it: `onnxscope runtimes add {self.id} --python COMMAND`."
