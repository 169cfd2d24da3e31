"""WebGPU, as a plugin or built into onnxruntime-webgpu."""

from dataclasses import replace

from ..results import Option
from ..worker.messages import Binding, Description
from .base import CONVOLUTIONS, EVERY_MAKER, BoundDevice, Provider, SpeedOption, is_software_adapter


class WebGpu(Provider):
    id = "webgpu"
    genai_names = ("WebGPU",)
    title = "WebGPU"
    execution_provider = "WebGpuExecutionProvider"
    preference = 40
    plugin_module = "onnxruntime_ep_webgpu"
    recipe = "webgpu"
    in_catalog = True
    catalog_note = "experimental"
    gpu_makers = EVERY_MAKER
    needs = "a GPU with a Direct3D 12, Metal or Vulkan driver"
    detours = ("preferredLayout=NCHW",)
    graph_capture = "enableGraphCapture=1"
    speed_options = (
        SpeedOption("preferredLayout=NCHW", "Keep the channels first", CONVOLUTIONS, is_major=True),
        SpeedOption("validationMode=disabled", "Skip WebGPU's checks of each call"),
    )
    programs_per_batch = 16
    options = (
        Option("preferredLayout", "Layout", (("NHWC", "NHWC"), ("NCHW", "NCHW"))),
        Option("enableInt64", "int64 kernels", (("0", "Off"), ("1", "On (keeps only 32 bits)"))),
        Option("enableGraphCapture", "Graph capture", (("0", "Off"), ("1", "On"))),
    )

    def binding(self) -> Binding:
        prefix = "ep.webgpuexecutionprovider."
        return replace(super().binding(), uses_vulkan=True, built_in_ignores_device=True, config_prefix=prefix)

    def variables(self) -> dict[str, str]:
        return {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}

    def without_capture(self, chosen: dict[str, str]) -> dict[str, str]:
        return super().without_capture(chosen) | {"enableInt64": "1"}  # Capture brings those kernels with it.

    def force_cpu_options(self, node_names: list[str]) -> dict[str, str]:
        return {"forceCpuNodeNames": "\n".join(node_names)}

    def identify(self, description: Description, chosen: dict[str, str]) -> BoundDevice:
        gpus = [each for each in description.vulkan_adapters if each.type != "cpu"]
        saves_power = any(key.endswith("powerPreference") and value == "low-power" for key, value in chosen.items())
        if saves_power and (len(gpus) > 1 or not description.vulkan_adapters):
            bound = super().identify(description, chosen)
            is_real = bound.evidence == "hardware" or gpus
            return BoundDevice("hardware", "The low-power GPU that WebGPU picks") if is_real else bound
        # On Linux ONNX Runtime names no adapter, and misses real GPUs in containers. Vulkan knows better.
        adapters = description.vulkan_adapters
        is_first = not description.devices or description.device == description.devices[0]
        if not adapters or not is_first or (description.device and description.device.virtual):
            return super().identify(description, chosen)
        adapter = min(adapters, key=lambda adapter: (adapter.type == "cpu", adapter.type != "discrete"))
        if adapter.type == "cpu" or is_software_adapter(adapter.name):
            note = "A software adapter: placement and results are real, times say nothing about a GPU."
            return BoundDevice("emulated", adapter.name, adapter.driver, [note])
        return BoundDevice("hardware", adapter.name, adapter.driver)

    def explain_error(self, error: str, log: str) -> str | None:
        text = f"{error}\n{log}"
        if "Failed to get a WebGPU" in text or "No supported adapters" in text:
            return "WebGPU found no usable adapter. Install your GPU's Vulkan, Direct3D 12 or Metal driver."
        return None


PROVIDER = WebGpu()
