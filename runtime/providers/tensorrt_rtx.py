"""NVIDIA's TensorRT for RTX, as a plugin or from Windows ML."""

from .cuda import Nvidia


class TensorRtRtx(Nvidia):
    id = "tensorrt-rtx"
    genai_names = ("NvTensorRtRtx",)
    title = "NVIDIA TensorRT RTX"
    execution_provider = "NvTensorRTRTXExecutionProvider"
    compiles = True
    preference = 25
    needs_symmetric_scales = True
    plugin_module = "onnxruntime_ep_nv_tensorrt_rtx"
    recipe = "tensorrt-rtx"
    graph_capture = "enable_cuda_graph=1"
    cure_for_new_sizes = "`nv_runtime_cache_path` keeps the kernels that it compiles for each size."
    in_catalog = True
    gpu_makers = ("NVIDIA",)
    needs = "a GeForce RTX 30 series GPU or later"


PROVIDER = TensorRtRtx()
