"""NVIDIA's CUDA provider, in onnxruntime-gpu."""

from dataclasses import replace

from ..results import Option
from .base import Binding, Provider


class Cuda(Provider):
    id = "cuda"
    title = "NVIDIA CUDA"
    execution_provider = "CUDAExecutionProvider"
    preference = 10
    recipe = "cuda"
    needs = "an NVIDIA GPU with a current driver"
    options = (
        Option("use_tf32", "TensorFloat-32", (("1", "On"), ("0", "Off"))),
        Option("prefer_nhwc", "Layout", (("0", "NCHW"), ("1", "NHWC"))),
    )

    def binding(self) -> Binding:
        return replace(super().binding(), preloads_cuda=True)

    def explain_error(self, text: str) -> str | None:
        if "CUDA driver version is insufficient" in text or "no CUDA-capable device" in text:
            return "CUDA found no NVIDIA GPU, or its driver is too old."
        return None


PROVIDER = Cuda()
