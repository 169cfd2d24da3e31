"""Binding the provider and creating sessions on it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import onnxruntime as ort

from .devices import (
    Unlisted,
    choose_device,
    choose_unlisted,
    devices_of,
    in_order_of_preference,
    is_virtual,
    register_plugin,
)
from .messages import CPU_PROVIDER, LEVELS, Binding, Event, SessionSpec

_VERBOSE, _WARNING = 0, 2

# y = Identity(x) on one float, at opset 13.
TRIAL_MODEL = bytes.fromhex(
    "08083a370a100a017812017922084964656e746974791201675a0f0a0178120a0a08080112040a020801"
    "620f0a0179120a0a08080112040a02080142040a00100d"
)
# The same on a vector of any length.
_COPYING_NAME = "copying.model"
_COPYING_MODEL = bytes.fromhex(
    "080a3a3c0a100a017812017922084964656e7469747912046c696e6b5a100a0178120b0a09080112050a"
    "0312016e62100a0179120b0a09080112050a0312016e42040a00100d"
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

    def __init__(self, binding: Binding, emit: Callable[[Event], None]) -> None:
        ort.disable_telemetry_events()
        if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 24):
            raise RuntimeError(f"This runtime has ONNX Runtime {ort.__version__}; 1.24 or later is needed.")
        self.emit = emit
        self.binding = binding
        self.name: str = binding.execution_provider
        self.plugin: ModuleType | None = None
        self.is_built_in = self.name in ort.get_available_providers() and not binding.plugin_library
        if self.is_built_in and binding.preloads_libraries:
            ort.preload_dlls()
        self.plugin, offered = (None, devices_of(self.name)) if self.is_built_in else register_plugin(binding)
        # Some providers that are built in list no devices, and go by their options instead.
        is_unlisted = self.is_built_in and (not offered or bool(binding.nvidia_number_option))
        self.unlisted = choose_unlisted(binding) if is_unlisted else Unlisted()
        self.devices = [] if is_unlisted else in_order_of_preference(offered, binding.device_type, binding.exact_device)
        if self.is_built_in and binding.built_in_ignores_device:
            del self.devices[1:]
        self.device = None if is_unlisted else choose_device(self.devices, binding)
        self.name = self.device.ep_name if self.device else self.name
        self.compiles_only = self.device is not None and is_virtual(self.device)
        if binding.makes_trial_session and not self.compiles_only:
            self._create(TRIAL_MODEL, ort.SessionOptions(), binding.trial_options, [])

    def enter(self, stage: str) -> None:
        """Tell the app that the worker lives, and where a failure would happen from now on."""
        self.emit(Event(stage))

    def open_session(self, spec: SessionSpec, adjust: Callable[[Any], None] | None = None) -> Any:
        """Create a session, never silently on another provider. `adjust` gets the SessionOptions."""
        self.enter("load")
        if not spec.cpu_only and (self.compiles_only or self.binding.stand_in):
            raise RuntimeError("This device is not really here, so nothing can run on it.")
        options = self.session_options(spec)
        if adjust:
            adjust(options)
        path = Path(spec.model or _COPYING_NAME)
        if not spec.model:
            path.write_bytes(_COPYING_MODEL)
        model = str(path) if spec.by_path or self.binding.needs_model_file else path.read_bytes()
        with logging_at(options.log_severity_level):
            return self._create(model, options, spec.options, spec.disabled_passes, spec.cpu_only)

    def session_options(self, spec: SessionSpec) -> Any:
        options = ort.SessionOptions()
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[spec.level])
        options.intra_op_num_threads = spec.threads
        # It stays relative if it is: ONNX Runtime logs it, and the temporary folder may have letters that end the log.
        config = {"session.model_external_initializers_file_folder_path": spec.weights_dir, **spec.config}
        if config.get("ep.context_enable") != "1" and spec.is_compiled:  # Its side files are looked for beside this.
            config.setdefault("ep.context_file_path", f"{spec.weights_dir}/model.onnx")
        for key, value in config.items():
            options.add_session_config_entry(key, value)
        for name, size in spec.pins.items():
            options.add_free_dimension_override_by_name(name, size)
        for library in spec.libraries:
            options.register_custom_ops_library(str(Path(library).absolute()))
        if spec.in_written_order:
            # By default, side branches may wait until the end, and keep every tensor that they read alive.
            options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
            # Planning memory takes quadratic time, and pays only over many runs.
            options.enable_mem_pattern = options.enable_mem_reuse = False
        options.log_severity_level = _VERBOSE if spec.verbose else _WARNING
        return options

    def add_provider(self, options: Any, chosen: dict[str, str]) -> None:
        if self.device is None:
            options.add_provider(self.name, self.unlisted.options | chosen)
        else:
            options.add_provider_for_devices([self.device], chosen)

    def _is_asked_for_by_name(self, chosen: dict[str, str]) -> bool:
        """Rather than by device, which is the only way to reach a plugin."""
        if not self.is_built_in or self.device is None or not chosen.keys().isdisjoint(self.binding.choosing_options):
            return self.is_built_in
        return not (self.binding.adapter or self.binding.exact_device)

    def _create(
        self, model: bytes | str, options: Any, chosen: dict[str, str], disabled: list[str], cpu_only: bool = False
    ) -> Any:
        wanted = CPU_PROVIDER if cpu_only else self.name
        providers: list[Any] | None = None
        if wanted == CPU_PROVIDER:
            providers = [CPU_PROVIDER]
        elif self._is_asked_for_by_name(chosen):
            providers = [(self.name, self.unlisted.options | chosen)]
            for key, value in chosen.items() if self.binding.config_prefix else ():
                options.add_session_config_entry(self.binding.config_prefix + key, value)
        else:
            self.add_provider(options, chosen)
        session = ort.InferenceSession(
            model, options, providers=providers, disabled_optimizers=disabled, enable_fallback=False
        )
        if wanted not in session.get_providers():
            raise RuntimeError(f"ONNX Runtime could not create {wanted} and would have used the CPU instead.")
        return session
