"""Keeping tensors on the device, waiting for it, and moving bytes to and from it, for any provider."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import OrtDevice

from .host import Host
from .messages import SessionSpec
from .values import Values


def is_on_device(memory: Any) -> bool:
    """Pinned and shared memory is the host's too."""
    return memory.name != "Cpu" and memory.mem_type.name == "DEFAULT" and memory.device_mem_type.name == "DEFAULT"


def one_thread(options: Any) -> None:
    """A second pool of spinning threads would slow the session that is being timed."""
    options.intra_op_num_threads = 1


class Resident:
    """A session whose inputs and outputs stay where its kernels want them."""

    def __init__(self, session: Any, feeds: Values) -> None:
        self._binding = session.io_binding()  # First, so that it is freed before the session that owns its buffers.
        self._session, self._feeds = session, feeds
        self._homes = {
            output.name: _device_of(memory)
            for output, memory in zip(session.get_outputs(), session.get_output_memory_infos())  # noqa: B905
        }

    def upload(self) -> None:
        for name, value in self._feeds.items():
            self._binding.bind_cpu_input(name, value)

    def run(self, to_host: bool = False) -> None:
        """Unless `to_host`, it returns once the work is queued."""
        for name, home in self._homes.items():
            self._binding._iobinding.bind_output(name, _HOST if to_host else home)
        self._session.run_with_iobinding(self._binding, None if to_host else _ONLY_QUEUE)

    def run_keeping(self, kept: list[str], on_device: dict[str, Any], shared: dict[str, str]) -> dict[str, Any]:
        """The outputs: OrtValues for those in `kept`, arrays for the others. `on_device` has further inputs."""
        for name, value in on_device.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, home in self._homes.items():
            if name in shared:
                self._binding.bind_ortvalue_output(name, on_device[shared[name]])
            else:
                self._binding._iobinding.bind_output(name, home if name in kept else _HOST)
        self._session.run_with_iobinding(self._binding)
        results = zip(self._homes, self._binding.get_outputs(), strict=True)
        return {name: value if name in kept else value.numpy() for name, value in results}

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

    def drain(self, resident: Resident) -> None:
        """Wait for all queued work. WebGPU's `synchronize_outputs` does not wait, but reading one number back does."""
        if self.exists:
            resident.synchronize()
            self.carrier(4).read_back()


def _device_of(memory: Any) -> Any:
    if not is_on_device(memory):
        return _HOST
    return OrtDevice(OrtDevice.gpu(), OrtDevice.default_memory(), memory.device_vendor_id, memory.device_id)


_HOST = OrtDevice(OrtDevice.cpu(), OrtDevice.default_memory(), 0)
_ONLY_QUEUE = ort.RunOptions()
_ONLY_QUEUE.add_run_config_entry("disable_synchronize_execution_providers", "1")
