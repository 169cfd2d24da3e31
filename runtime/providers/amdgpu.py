"""AMD's GPU provider, from Windows ML."""

from .base import Provider


class AmdGpu(Provider):
    id = "amdgpu"
    title = "AMD GPU"
    execution_provider = "AMDGPUExecutionProvider"
    compiles = True
    preference = 25
    in_catalog = True
    gpu_makers = ("AMD",)
    needs = "an AMD GPU"


PROVIDER = AmdGpu()
