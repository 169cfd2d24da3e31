"""ONNX Runtime's own CPU provider."""

from typing import Any

from ..results import Contents
from .base import BoundDevice, Provider


class Cpu(Provider):
    id = "cpu"
    title = "CPU"
    execution_provider = "CPUExecutionProvider"
    device = "cpu"
    preference = 100

    def is_in(self, contents: Contents) -> bool:
        return True

    def identify(self, description: dict[str, Any], chosen: dict[str, str]) -> BoundDevice:
        return BoundDevice("hardware", description["processor"])

    def how_to_get(self) -> str:
        return "Reinstall onnxscope: its environment has no working ONNX Runtime."


PROVIDER = Cpu()
