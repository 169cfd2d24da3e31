"""Binding the provider and creating sessions on it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import onnxruntime as ort

from .devices import choose_device, devices_of, in_order_of_preference, is_virtual, register_plugin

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
TRIAL_MODEL = bytes.fromhex(
    "08083a370a100a017812017922084964656e746974791201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a02080142040a00100d"
)


@contextmanager
def logging_at(severity: int) -> Iterator[None]:
    """Providers write much to the process's logger rather than the session's."""
    ort.set_default_logger_severity(severity)
    try:
        yield
    finally:
        ort.set_default_logger_severity(_WARNING)
        sys.stderr.flush()


class Host:
    """The bound provider, handed to every task."""

    def __init__(self, binding: dict[str, Any], emit: Callable[..., None]) -> None:
        ort.disable_telemetry_events()
        if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 24):
            raise RuntimeError(f"This runtime has ONNX Runtime {ort.__version__}; 1.24 or later is needed.")
        self.emit = emit
        """Sends keyword arguments to the app as an event. `stage=` names where a later failure happened."""
        self.binding = binding
        self.name: str = binding["execution_provider"]
        self.plugin: ModuleType | None = None
        self.is_built_in = self.name in ort.get_available_providers() and not binding["plugin_library"]
        if self.is_built_in and binding["preloads_cuda"]:
            ort.preload_dlls()  # CUDA and cuDNN may be in Python packages, where the system does not look.
        self.plugin, offered = (None, devices_of(self.name)) if self.is_built_in else register_plugin(binding)
        self.devices = in_order_of_preference(offered, binding["device_type"], binding["exact_device"])
        # Some providers that are built in list no devices, and find their own.
        is_unlisted = self.is_built_in and not offered and not binding["adapter"]
        self.device = None if is_unlisted else choose_device(self.devices, binding)
        self.name = self.device.ep_name if self.device else self.name
        self.compiles_only = self.device is not None and is_virtual(self.device)
        if not self.compiles_only:  # Some providers look for their device only when a session is made.
            self._create(TRIAL_MODEL, ort.SessionOptions(), {}, [])

    def open_session(self, spec: dict[str, Any], adjust: Callable[[Any], None] | None = None) -> Any:
        """Create a session, never silently on another provider.

        `spec` has `model`, `weights_dir`, `libraries`, `options`, `config`, `level` and `disabled_passes`, and may
        have `verbose`, `save_to` (a path for the optimized graph) and `cpu_only`. `adjust` gets the SessionOptions.
        """
        self.emit(stage="load")
        if not spec.get("cpu_only") and (self.compiles_only or self.binding["stand_in"]):
            raise RuntimeError("This device is not really here, so nothing can run on it.")
        options = self.session_options(spec)
        if adjust:
            adjust(options)
        with open(spec["model"], "rb") as file:
            model = spec["model"] if self.binding["needs_model_file"] else file.read()
        with logging_at(options.log_severity_level):
            return self._create(model, options, spec["options"], spec["disabled_passes"], spec.get("cpu_only", False))

    def session_options(self, spec: dict[str, Any]) -> Any:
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
        return options

    def add_provider(self, options: Any, chosen: dict[str, str]) -> None:
        functions = self.binding["module_options"].items() if self.plugin else ()
        defaults = {key: getattr(self.plugin, function)() for key, function in functions}
        options.add_provider_for_devices([self.device], {**defaults, **chosen})

    def _is_asked_for_by_name(self, chosen: dict[str, str]) -> bool:
        """Rather than by device, which is the only way to reach a plugin."""
        if (
            not self.is_built_in
            or self.device is None
            or not chosen.keys().isdisjoint(self.binding["choosing_options"])
        ):
            return self.is_built_in
        return not (self.binding["adapter"] or self.binding["exact_device"])

    def _create(
        self, model: bytes | str, options: Any, chosen: dict[str, str], disabled: list[str], cpu_only: bool = False
    ) -> Any:
        wanted = CPU if cpu_only else self.name
        providers: list[Any] | None = None
        if wanted == CPU:
            providers = [CPU]
        elif self._is_asked_for_by_name(chosen):
            providers = [(self.name, chosen)]
        else:
            self.add_provider(options, chosen)
        session = ort.InferenceSession(
            model, options, providers=providers, disabled_optimizers=disabled, enable_fallback=False
        )
        if wanted not in session.get_providers():
            raise RuntimeError(f"ONNX Runtime could not create {wanted} and would have used the CPU instead.")
        return session
