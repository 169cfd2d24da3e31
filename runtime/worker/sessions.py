"""Binding the provider and creating sessions on it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import onnxruntime as ort

CPU = "CPUExecutionProvider"

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
_VERBOSE, _WARNING = 0, 2

# y = Identity(x) on one float, at opset 13.
_TRIAL_MODEL = bytes.fromhex(
    "08083a370a100a017812017922084964656e746974791201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a02080142040a00100d"
)


class Host:
    """The bound provider, handed to every task."""

    def __init__(self, binding: dict[str, Any], emit: Callable[..., None]) -> None:
        ort.disable_telemetry_events()
        self.emit = emit
        """Sends keyword arguments to the app as an event. `stage=` names where a later failure happened."""
        self.binding = binding
        self.name: str = binding["execution_provider"]
        self.plugin: ModuleType | None = None
        self.is_built_in = self.name in ort.get_available_providers() and not binding["plugin_library"]
        if not self.is_built_in:
            self._register_plugin()
        self.device = self._choose_device()
        # Some providers look for their device only when a session is made.
        self._create(_TRIAL_MODEL, ort.SessionOptions(), {}, [])

    def open_session(self, spec: dict[str, Any], adjust: Callable[[Any], None] | None = None) -> Any:
        """Create a session, never silently on another provider.

        `spec` has `model`, `weights_dir`, `libraries`, `options`, `config`, `level` and `disabled_passes`, and may
        have `verbose`, `save_to` (a path for the optimized graph) and `cpu_only`. `adjust` gets the SessionOptions.
        """
        self.emit(stage="load")
        options = ort.SessionOptions()
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVELS[spec["level"]])
        config = {"session.model_external_initializers_file_folder_path": spec["weights_dir"], **spec["config"]}
        for key, value in config.items():
            options.add_session_config_entry(key, value)
        for library in spec["libraries"]:
            options.register_custom_ops_library(library)
        if spec.get("save_to"):
            options.optimized_model_filepath = spec["save_to"]
        options.log_severity_level = _VERBOSE if spec.get("verbose") else _WARNING
        if adjust:
            adjust(options)
        with open(spec["model"], "rb") as file:
            model = file.read()
        ort.set_default_logger_severity(options.log_severity_level)
        try:
            return self._create(model, options, spec["options"], spec["disabled_passes"], spec.get("cpu_only", False))
        finally:
            ort.set_default_logger_severity(_WARNING)
            sys.stderr.flush()

    def _create(
        self, model: bytes, options: Any, chosen: dict[str, str], disabled: list[str], cpu_only: bool = False
    ) -> Any:
        wanted = CPU if cpu_only else self.name
        providers: list[Any] | None = None
        if wanted == CPU:
            providers = [CPU]
        elif self.is_built_in and (self.device is None or not self.binding["device_index"]):
            providers = [(self.name, {**(self.device.ep_options if self.device else {}), **chosen})]
        else:
            functions = self.binding["module_options"].items() if self.plugin else ()
            defaults = {key: getattr(self.plugin, function)() for key, function in functions}
            options.add_provider_for_devices([self.device], {**defaults, **chosen})
        session = ort.InferenceSession(
            model, options, providers=providers, disabled_optimizers=disabled, enable_fallback=False
        )
        if wanted not in session.get_providers():
            raise RuntimeError(f"ONNX Runtime could not create {wanted} and would have used the CPU instead.")
        return session

    def _register_plugin(self) -> None:
        library, module = self.binding["plugin_library"], self.binding["plugin_module"]
        if not library and not module:
            raise RuntimeError(f"ONNX Runtime {ort.__version__} in this runtime was built without {self.name}.")
        if not library:
            try:
                self.plugin = importlib.import_module(module)
            except ImportError as error:
                raise RuntimeError(f"This runtime does not have the package {module.replace('_', '-')}.") from error
            library = self.plugin.get_library_path()
        ort.register_execution_provider_library(self.name, library)

    def _choose_device(self) -> Any:
        offered = [device for device in ort.get_ep_devices() if device.ep_name.lower() == self.name.lower()]
        devices = [device for device in offered if device.device.type.name == self.binding["device_type"]] or offered
        index = self.binding["device_index"]
        if index < len(devices):
            return devices[index]
        if index or not self.is_built_in:
            count = f"only {len(devices)}, numbered from 0" if devices else "none"
            raise RuntimeError(f"{self.name} has no device {index} on this machine: it offers {count}.")
        return None
