"""NVIDIA's TensorRT provider, in onnxruntime-gpu."""

from ..results import Option
from .base import SpeedOption
from .cuda import KERNEL_EVENTS, Cuda


class TensorRt(Cuda):
    id = "tensorrt"
    genai_names = ()
    title = "NVIDIA TensorRT"
    execution_provider = "TensorrtExecutionProvider"
    options_type = "TensorRT"
    compiles = True
    has_pinned_memory = False
    preference = 35
    needs_symmetric_scales = True
    needs = "an NVIDIA GPU, and TensorRT's libraries on the library path"
    graph_capture = "trt_cuda_graph_enable=True"
    speed_options = (
        SpeedOption(
            "trt_fp16_enable=True", "Let TensorRT use float16", is_major=True, caveat="it keeps about 3 digits"
        ),
    )
    options = (Option("trt_fp16_enable", "float16", (("False", "Off"), ("True", "On"))), KERNEL_EVENTS)
    cure_for_new_sizes = (
        "Give the range in `trt_profile_min_shapes`, `trt_profile_opt_shapes` and `trt_profile_max_shapes`, so that "
        "the engine is built once."
    )

    def how_to_get(self) -> str:
        return "Run `onnxscope runtimes add cuda`, and install TensorRT itself from NVIDIA."


PROVIDER = TensorRt()
