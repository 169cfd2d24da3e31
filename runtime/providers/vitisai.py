"""AMD's NPU, from Windows ML."""

from ..results import Option
from .base import Provider


class VitisAi(Provider):
    id = "vitisai"
    genai_names = ("VitisAI", "RyzenAI")
    title = "AMD NPU (Vitis AI)"
    execution_provider = "VitisAIExecutionProvider"
    device = "npu"
    compiles = True
    preference = 30
    needs_symmetric_scales = True
    computes_float32_as = "bfloat16"
    in_catalog = True
    needs = "a Ryzen AI processor with its NPU driver"
    npu_makers = ("AMD",)
    options = (
        Option(
            "target", "Compiler for 8-bit models", (("X2", "X2: Strix and later"), ("X1", "X1: Phoenix and Hawk Point"))
        ),
    )


PROVIDER = VitisAi()
