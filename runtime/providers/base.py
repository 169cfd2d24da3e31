"""What the app knows about one execution provider."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..results import Evidence, Option


@dataclass
class Binding:
    """How a worker reaches the provider. It travels to the worker as JSON."""

    execution_provider: str
    plugin_module: str = ""
    """A package with `get_library_path()`, registered unless the runtime has the provider built in."""
    plugin_library: str = ""
    device_type: str = ""
    """Where the provider offers several kinds of device, the one to prefer: `GPU` or `NPU`."""
    device_index: int = 0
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

    def binding(self, device_index: int) -> Binding:
        return Binding(self.execution_provider, device_type=self.device.upper(), device_index=device_index)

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
        metadata = device.get("metadata", {})
        name = metadata.get("Description") or " ".join(filter(None, (device.get("vendor"), device.get("type"))))
        emulated = is_software_adapter(name) or (device.get("type") == "CPU" and self.device != "cpu")
        return BoundDevice("emulated" if emulated else "hardware", name or self.title, metadata.get("driver", ""))

    def explain_error(self, text: str) -> str | None:
        """Plain words for an error that this provider is known for."""
        return None

    def how_to_get(self) -> str:
        return f"Use a runtime whose ONNX Runtime has {self.execution_provider}."
