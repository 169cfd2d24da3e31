"""Keeping tensors on the device, waiting for it, and moving bytes to and from it, for any provider."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import OrtDevice

from .bound import BoundModel, Buffers, device_of, graph_options, is_on_device
from .host import Host
from .messages import SessionSpec
from .values import Values, feeds_for


def one_thread(options: Any) -> None:
    """A second pool of spinning threads would slow the session that is being timed."""
    options.intra_op_num_threads = 1


def without_waiting(options: Any) -> Any:
    """A run with these options returns once its work is queued."""
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    return options


class Runner:
    """A loaded model that runs as its spec says, and as the generated code does: plainly, or through fixed buffers."""

    def __init__(self, host: Host, spec: SessionSpec) -> None:
        way = None if spec.cpu_only else spec.bound_io
        self.bound = way and BoundModel(partial(host.open_session, spec), **vars(way))
        self._plain = None if way else host.open_session(spec)

    @property
    def session(self) -> Any:
        return self.bound.session if self.bound else self._plain

    def run_of(self, values: Values) -> Callable[[], list[Any]]:
        """A function that makes one run, on those of `values` that the model takes."""
        feeds = feeds_for(self.session, values)
        return partial(self.bound, feeds) if self.bound else partial(self.session.run, None, feeds)


class Resident:
    """A session whose inputs and outputs stay where its kernels want them."""

    def __init__(self, session: Any, feeds: Values) -> None:
        self._binding = session.io_binding()  # First, so that it is freed before the session that owns its buffers.
        self._session, self._feeds = session, feeds
        self._homes = {
            output.name: device_of(memory)
            for output, memory in zip(session.get_outputs(), session.get_output_memory_infos())  # noqa: B905
        }

    def upload(self) -> None:
        self.bind(self._feeds)

    def bind(self, inputs: dict[str, Any]) -> None:
        """Arrays, which must outlive their use, or outputs that were kept. They stay until others replace them."""
        for name, value in inputs.items():
            if isinstance(value, ort.OrtValue):
                self._binding.bind_ortvalue_input(name, value)
            else:
                self._binding.bind_cpu_input(name, value)

    def run(self, to_host: bool = False) -> None:
        """Unless `to_host`, it returns once the work is queued."""
        for name, home in self._homes.items():
            self._bind_output(name, HOST if to_host else home)
        self._session.run_with_iobinding(self._binding, None if to_host else _ONLY_QUEUE)

    def _bind_output(self, name: str, home: Any) -> None:
        self._binding._iobinding.bind_output(name, home)

    def run_keeping(self, read: Iterable[str], kept: Collection[str], shared: dict[str, Any]) -> dict[str, Any]:
        """Arrays for the outputs in `read`, and OrtValues for those `kept`. `shared` has buffers for some of those."""
        homes = dict.fromkeys(read, HOST) | {name: self._homes[name] for name in kept}
        binding = self._binding._iobinding
        binding.clear_binding_outputs()
        for name, home in homes.items():
            if name in shared:
                self._binding.bind_ortvalue_output(name, shared[name])
            else:
                binding.bind_output(name, home)
        self._session.run_with_iobinding(self._binding, UNCAPTURED)
        # Indexing copies the handle. Iterating would give references, which the next run overwrites.
        outputs = binding.get_outputs()
        values = {name: ort.OrtValue(outputs[index]) for index, name in enumerate(homes)}
        return {name: value if name in kept else value.numpy() for name, value in values.items()}

    def read_back(self) -> None:
        self.run(to_host=True)

    def release(self) -> None:
        self._binding.clear_binding_inputs()
        self._binding.clear_binding_outputs()

    def synchronize(self) -> None:
        self._binding.synchronize_outputs()


class Link:
    """The way to the device, through a model that copies a vector of floats called `x`."""

    def __init__(self, host: Host, spec: SessionSpec) -> None:
        self._carriers: dict[int, Resident] = {}
        self._session = host.open_session(spec, one_thread)
        self.exists = is_on_device(self._session.get_output_memory_infos()[0])
        """False for a provider that works in the host's memory and returns only when it has finished."""

    def carrier(self, size: int) -> Resident:
        """It has `size` bytes on the device, ready to be read back."""
        floats = max(1, (size + 3) // 4)
        if floats not in self._carriers:
            self._carriers[floats] = Resident(self._session, {"x": np.ones(floats, np.float32)})
            self._carriers[floats].upload()
        return self._carriers[floats]

    def drain(self, resident: Resident | Buffers) -> None:
        """Wait for all queued work. WebGPU's `synchronize_outputs` does not wait, but reading one number back does."""
        if self.exists:
            resident.synchronize()
            self.carrier(4).read_back()


HOST = OrtDevice(OrtDevice.cpu(), OrtDevice.default_memory(), 0)
UNCAPTURED = graph_options("-1")
# 0 is the default, but ONNX Runtime 1.32 finds that out by an exception, which takes longer than starting a replay.
_ONLY_QUEUE = without_waiting(graph_options("0"))
