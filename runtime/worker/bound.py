"""Running from arrays to arrays through buffers that stay on the device, as graph capture needs.

The rest of this file is also part of the generated Python, so that an app runs what was timed. It may therefore
import nothing of ours.
"""

from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import OrtDevice


class BoundModel:
    """A function from a dict of arrays to a list of new arrays. It is for one thread at a time.

    A graph is captured at the first call with each set of sizes, in a session of its own: one session's graphs share
    their scratch memory, and TensorRT keeps only one. `upload` is described at `Buffers`, and `unread` has the inputs
    that no node reads.
    """

    MOST_SIZES = 4

    def __init__(
        self, open_session: Callable[[], Any], upload: str, captures: bool, pinned: bool, unread: Collection[str] = ()
    ) -> None:
        self._open_session, self._way = open_session, (upload, captures, pinned)
        self._captures, self._is_used = captures, False
        self._buffers: dict[Any, Buffers] = {}
        self.session = open_session()
        for each in (*self.session.get_inputs(), *self.session.get_outputs()):
            if not each.type.startswith("tensor(") or "string" in each.type:
                raise ValueError(f"{each.name!r} is a {each.type}, and only tensors of numbers can be bound.")
        self._may_change = {*device_inputs(self.session), *unread}

    def __call__(self, inputs: dict[str, Any]) -> list[Any]:
        buffers = self.buffers_for(inputs)
        buffers.upload(inputs)
        buffers.run()
        return buffers.download()

    def buffers_for(self, inputs: dict[str, Any]) -> "Buffers":
        # A replay does not read the inputs that stay on the host, such as a shape, so their values count too.
        key = frozenset(
            (name, each.dtype, each.shape, each.tobytes() if self._captures and name not in self._may_change else b"")
            for name, each in inputs.items()
        )
        if key not in self._buffers:
            if len(self._buffers) == self.MOST_SIZES:
                del self._buffers[next(iter(self._buffers))]
            if self._captures and self._is_used:
                self.session = self._open_session()
            self._is_used = True
            self._buffers[key] = Buffers(self.session, inputs, *self._way)
        return self._buffers[key]


class Buffers:
    """A session's inputs and outputs at one set of sizes. ONNX Runtime has no one way to `upload` into a buffer:

    - "in-place" is `OrtValue.update_inplace`.
    - "copier" makes the buffer the output of a second session.
    - "rebinding" frees the buffer and binds again, for a provider whose pool then hands out the same one.
    """

    PINNED_FROM_BYTES = 1 << 20

    def __init__(self, session: Any, inputs: dict[str, Any], upload: str, captures: bool, pinned: bool) -> None:
        # Attributes are freed in this order, and buffers must go before the sessions that own them.
        self._binding = session.io_binding()
        self._inputs: dict[str, Any] = {}
        self._outputs: list[Any] = []
        self._copiers: dict[str, Copier] = {}
        self._session, self._upload, self._pinned = session, upload, pinned
        self._device_inputs, self._output_memories = device_inputs(session), session.get_output_memory_infos()
        self.graph_id = "1" if captures else "-1"
        self._options = graph_options(self.graph_id)
        self.upload(inputs)
        names = [each.name for each in session.get_outputs()]
        for name, memory in zip(names, self._output_memories, strict=True):
            self._binding._iobinding.bind_output(name, device_of(memory))
        session.run_with_iobinding(self._binding, graph_options("-1"))
        self._outputs = self._binding.get_outputs()
        for name, value in zip(names, self._outputs, strict=True):
            self._binding.bind_ortvalue_output(name, value)
        if captures:
            self._capture(inputs)

    def upload(self, inputs: dict[str, Any]) -> None:
        for name, each in inputs.items():
            array, memory = np.asarray(each, order="C"), self._device_inputs.get(name)
            if memory is None:
                if name not in self._inputs:
                    # The public call refuses these in a WebGPU capture, as a replay misses new values. `BoundModel`
                    # captures again for those.
                    self._inputs[name] = ort.OrtValue.ortvalue_from_numpy(array.copy())
                    self._binding._iobinding.bind_ortvalue_input(name, self._inputs[name]._ortvalue)
                self._inputs[name].update_inplace(array)
            elif self._upload == "rebinding":
                self._binding.bind_cpu_input(name, np.empty(0, array.dtype))
                self._binding.bind_cpu_input(name, array)
            elif self._upload == "copier":
                source = ort.OrtValue.ortvalue_from_numpy(array)
                copy = self._copier(source, memory).copy(source, self._inputs.get(name, device_of(memory)))
                if name not in self._inputs:
                    self._bind(name, copy)
            elif name in self._inputs:
                self._inputs[name].update_inplace(array)
            else:
                self._bind(
                    name, ort.OrtValue.ortvalue_from_numpy(array, "gpu", memory.device_id, memory.device_vendor_id)
                )

    def run(self, options: Any = None) -> None:
        try:
            self._session.run_with_iobinding(self._binding, options or self._options)
        except Exception as error:
            if "shape verification failed" not in str(error) and "computed output shape" not in str(error):
                raise
            raise ValueError("An output's size depends on the data, so it cannot be bound.") from error

    def synchronize(self) -> None:
        self._binding.synchronize_outputs()

    def download(self) -> list[Any]:
        """Arrays that no later run overwrites."""
        if self._pinned:
            return list(map(self._download_pinned, self._outputs, self._output_memories))
        arrays = zip(self._binding.copy_outputs_to_cpu(), self._output_memories, strict=True)
        return [array if is_on_device(memory) else array.copy() for array, memory in arrays]

    def _download_pinned(self, value: Any, memory: Any) -> Any:
        """The device writes straight into the array's memory, which returns to a pool when the array is dropped."""
        if not is_on_device(memory):
            return value.numpy().copy()
        if value.tensor_size_in_bytes() < self.PINNED_FROM_BYTES:
            return value.numpy()
        copier, host_accessible = self._copier(value, memory), 5
        copy = copier.copy(
            value, OrtDevice(OrtDevice.gpu(), host_accessible, memory.device_vendor_id, memory.device_id)
        )
        kind = value.data_type()[len("tensor(") : -1]
        dtype = np.dtype("float32" if kind == "float" else kind)
        layout = {"version": 3, "shape": tuple(value.shape()), "typestr": dtype.str, "data": (copy.data_ptr(), False)}
        return np.asarray(SimpleNamespace(__array_interface__=layout, owners=(copier, copy)))

    def _capture(self, inputs: dict[str, Any]) -> None:
        """It is captured on other values, so that a replay which is stale shows at once."""
        expected = self.download()
        self.upload({name: _unlike(each) for name, each in inputs.items() if name in self._device_inputs})
        try:
            self.run()
        except Exception as error:
            raise ValueError(f"This model cannot be captured, as when a size depends on the data: {error}") from error
        self.download()
        self.upload(inputs)
        self.run()
        if not all(map(_is_same, expected, self.download())):
            raise ValueError(
                "This model cannot be captured: the replay gives other outputs than a plain run. That happens where a "
                "size depends on the data, where numbers are random, and where the provider does not record a node."
            )

    def _bind(self, name: str, value: Any) -> None:
        self._inputs[name] = value
        self._binding.bind_ortvalue_input(name, value)

    def _copier(self, value: Any, memory: Any) -> "Copier":
        if (kind := value.data_type()) not in self._copiers:
            self._copiers[kind] = Copier(self._session.get_providers()[0], memory.device_id, value.element_type())
        return self._copiers[kind]


class Copier:
    """A session that copies tensors of one type to or from the device."""

    # y = Identity(x), at opset 16, with 0x7f for the element type.
    MODEL = bytes.fromhex(
        "080a3a2b0a100a017812017922084964656e746974791201635a090a017812040a02087f62090a017912040a02087f42021010"
    )

    def __init__(self, provider: str, device_id: int, element_type: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        providers = [(provider, {"device_id": str(device_id)})] if provider in ort.get_available_providers() else None
        if not providers:
            options.add_provider_for_devices(
                [each for each in ort.get_ep_devices() if each.ep_name == provider][:1], {}
            )
        model = self.MODEL.replace(b"\x7f", bytes([element_type]))
        self._session = ort.InferenceSession(model, options, providers, enable_fallback=False)

    def copy(self, source: Any, destination: Any) -> Any:
        """`destination` is a buffer, or the device on which to make one."""
        binding = self._session.io_binding()
        binding.bind_ortvalue_input("x", source)
        if isinstance(destination, OrtDevice):
            binding._iobinding.bind_output("y", destination)
        else:
            binding.bind_ortvalue_output("y", destination)
        self._session.run_with_iobinding(binding)
        return binding.get_outputs()[0]


def graph_options(graph_id: str) -> Any:
    """A run captures or replays the graph with this number. With -1 it does neither."""
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", graph_id)
    return options


def device_inputs(session: Any) -> dict[str, Any]:
    """The memory of each input that the session wants on the device."""
    inputs = zip(session.get_inputs(), session.get_input_memory_infos(), strict=False)
    return {each.name: memory for each, memory in inputs if is_on_device(memory)}


def is_on_device(memory: Any) -> bool:
    """Pinned and shared memory is the host's too."""
    return memory.name != "Cpu" and memory.mem_type.name == "DEFAULT" and memory.device_mem_type.name == "DEFAULT"


def device_of(memory: Any) -> Any:
    if not is_on_device(memory):
        return OrtDevice(OrtDevice.cpu(), OrtDevice.default_memory(), 0)
    return OrtDevice(OrtDevice.gpu(), OrtDevice.default_memory(), memory.device_vendor_id, memory.device_id)


def _unlike(array: Any) -> Any:
    """Zero is a valid index, and a valid mask."""
    return np.full_like(array, array.dtype.kind == "f" and not array.any())


def _is_same(expected: Any, actual: Any) -> bool:
    scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=0)
    return np.allclose(expected, actual, rtol=0, atol=0.01 * scale, equal_nan=True)
