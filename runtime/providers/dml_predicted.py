"""DirectML's placement worked out from its rules, on any machine."""

from ..results import Contents
from ..worker.messages import CPU_PROVIDER, Binding, BoundIo, Description
from .base import BoundDevice, Provider
from .dml import DirectMl


class PredictedDirectMl(Provider):
    id = "dml-predicted"
    genai_names = ("dml",)
    title = "DirectML (predicted)"
    execution_provider = DirectMl.execution_provider
    preference = 45
    predicts = DirectMl.id
    vendor = DirectMl.vendor
    compiling_pass = DirectMl.compiling_pass
    options = tuple(option for option in DirectMl.options if "graph" in option.key)

    def binding(self) -> Binding:
        return Binding(CPU_PROVIDER, stand_in=True)

    def bound_io(self, chosen: dict[str, str]) -> BoundIo | None:
        """Nothing runs here, but the generated code is for the real provider."""
        return DirectMl().bound_io(chosen)

    def is_in(self, contents: Contents) -> bool:
        return True

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        notes = [
            "It assumes a GPU with 16-bit floats and 64-bit integers, and a driver that accepts every operator.",
            f"The basic passes are those of ONNX Runtime {description.ort_version}; later ones are not predicted.",
        ]
        return BoundDevice("predicted", "Any recent Direct3D 12 GPU", notes=notes)

    def how_to_get(self) -> str:
        return "Reinstall onnxscope: its environment has no working ONNX Runtime."


PROVIDER = PredictedDirectMl()
