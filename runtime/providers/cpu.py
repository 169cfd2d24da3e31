"""ONNX Runtime's own CPU provider."""

from ..results import Contents
from ..worker.messages import CPU_PROVIDER, Description
from .base import BoundDevice, Provider, SpeedOption


class Cpu(Provider):
    id = "cpu"
    runtime_bytes = 25_000_000
    genai_names = ("cpu",)
    title = "CPU"
    execution_provider = CPU_PROVIDER
    device = "cpu"
    preference = 100
    speed_options = (SpeedOption("session.intra_op.allow_spinning=1", "Keep idle threads awake between nodes"),)
    cure_for_pauses = "Cores sleep and caches go cold in a pause. Try fewer threads, or a faster power plan."

    def is_in(self, contents: Contents) -> bool:
        return True

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        return BoundDevice("hardware", description.processor)

    def how_to_get(self) -> str:
        return "Reinstall onnxscope: its environment has no working ONNX Runtime."


PROVIDER = Cpu()
