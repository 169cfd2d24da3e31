"""NVIDIA's CUDA provider, in onnxruntime-gpu."""

from dataclasses import replace

from ...model.errors import InputError
from ..results import Option
from ..worker.messages import Binding, Description
from .base import CONVOLUTIONS, IO_BINDING, BoundDevice, Provider, SpeedOption

KERNEL_EVENTS = Option("cupti", "Kernel times from CUPTI", (("1", "On"), ("0", "Off")))


class Nvidia(Provider):
    """A provider whose kernels CUPTI sees. The option that turns that off is onnxscope's own."""

    computes_float32_as = "tensorfloat32"
    upload = "in-place"
    runtime_bytes = 700_000_000  # The context and cuBLAS, as measured on an H200.
    spoiling_errors = ("stream is capturing", "during capture", "illegal memory access")
    options: tuple[Option, ...] = (KERNEL_EVENTS,)

    def uses_cupti(self, chosen: dict[str, str]) -> bool:
        return chosen.get(KERNEL_EVENTS.key) != "0"

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        if (switch := chosen.get(KERNEL_EVENTS.key, "1")) not in ("0", "1"):
            raise InputError(f"The option {KERNEL_EVENTS.key} is 0 or 1, not '{switch}'.")
        return {key: value for key, value in chosen.items() if key != KERNEL_EVENTS.key}


class Cuda(Nvidia):
    id = "cuda"
    genai_names = ("cuda",)
    title = "NVIDIA CUDA"
    execution_provider = "CUDAExecutionProvider"
    options_type = "CUDA"
    preference = 10
    recipe = "cuda"
    gpu_makers = ("NVIDIA",)
    needs = "an NVIDIA GPU with a current driver"
    has_pinned_memory = has_device_arena = True
    graph_capture = "enable_cuda_graph=1"
    speed_options: tuple[SpeedOption, ...] = (
        SpeedOption("prefer_nhwc=1", "Put the channels last", CONVOLUTIONS, is_major=True),
        SpeedOption("fuse_conv_bias=1", "Let cuDNN add a convolution's bias", CONVOLUTIONS),
        SpeedOption("cudnn_conv_algo_search=HEURISTIC", "Let cuDNN choose by its rules", CONVOLUTIONS),
    )
    cure_for_new_sizes = (
        "If few sizes come twice, try `cudnn_conv_algo_search=DEFAULT`, with which convolutions are planned faster but "
        "run slower."
    )
    replays_single_kernels = True
    options = (
        Option("use_tf32", "TensorFloat-32", (("1", "On"), ("0", "Off"))),
        Option("prefer_nhwc", "Layout", (("0", "NCHW"), ("1", "NHWC"))),
        Option("enable_cuda_graph", "Graph capture", (("0", "Off"), ("1", "On"))),
        Option(IO_BINDING, "I/O binding", (("0", "Only for graph capture"), ("1", "On"), ("pinned", "Pinned outputs"))),
        KERNEL_EVENTS,
    )

    def binding(self) -> Binding:
        return replace(super().binding(), preloads_libraries=True, nvidia_number_option="device_id")

    def provider_options(self, chosen: dict[str, str]) -> dict[str, str]:
        if not chosen.get("device_id", "0").isdecimal():
            raise InputError(f"{self.title}'s device_id is a number. To choose by name, write adapter=NAME.")
        return super().provider_options(chosen)

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        if "device_id" in chosen:  # It overrules the device that the worker chose.
            named = description.devices[int(chosen["device_id"]) :]
            description = replace(description, device=next(iter(named), None))
        return super().identify(description, chosen)

    def explain_error(self, error: str, log: str) -> str | None:
        text = f"{error}\n{log}"
        if "CUDA driver version is insufficient" in text or "no CUDA-capable device" in text:
            return "CUDA found no NVIDIA GPU, or its driver is too old."
        if "stream is capturing" in error or "during capture" in error:
            return "a node waits for the GPU, as when a size depends on the data, so the graph cannot be captured."
        return None


PROVIDER = Cuda()
