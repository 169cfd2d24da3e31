"""What each managed runtime installs."""

import re
import sys
import sysconfig
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..model.errors import InputError
from .runtimes import DEFAULT, Runtime

_NAME = re.compile(r"(?P<recipe>[a-z][a-z-]*?)?(-?v?(?P<version>\d+(\.\d+){1,3}))?")
_OLDEST = (1, 24)
_FIRST_ON_CUDA_13 = (1, 27)
OLDEST_GENAI = "0.13"
_SYSTEMS = {"win32": "Windows", "linux": "Linux", "darwin": "macOS"}
# The build of onnxruntime-genai that goes with each build of ONNX Runtime.
_GENAI = {
    "onnxruntime": "onnxruntime-genai",
    "onnxruntime-gpu": "onnxruntime-genai-cuda",
    "onnxruntime-directml": "onnxruntime-genai-directml",
    "onnxruntime-windowsml": "onnxruntime-genai-winml",
}


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


@dataclass(frozen=True)
class Recipe:
    name: str
    title: str
    build: str
    """The one package that installs the folder `onnxruntime`."""
    plugins: tuple[str, ...] = ()
    systems: tuple[str, ...] = ("win32", "linux")
    version: str = ""
    not_on_windows_arm: str = ""
    """Why not, where it has no packages for an ARM64 Python on Windows."""
    with_cupti: bool = False
    """NVIDIA's profiling library comes too, for the times of kernels."""

    @property
    def requirements(self) -> list[str]:
        # A version such as 1.25 means its latest patch; Windows ML's have a fourth part.
        pin = f"=={self.version}.*" if self.version else f">={_OLDEST[0]}.{_OLDEST[1]}"
        # uv settles the first one first, and a plugin may ask for an older build than the newest.
        is_cuda_12 = bool(self.version) and _release(self.version) < _FIRST_ON_CUDA_13
        cupti = ["nvidia-cuda-cupti-cu12" if is_cuda_12 else "nvidia-cuda-cupti==13.*"] * self.with_cupti
        return [*self.plugins, f"{self.build}{pin}", *cupti]

    def genai_requirements(self, ort_version: str) -> list[str]:
        """The build of onnxruntime-genai, then the package that it asks for, at the version that must do."""
        build = self.build.partition("[")[0]
        partner = build if build in _GENAI else _PLAIN.build
        major, minor = _release(ort_version)
        return [_GENAI[partner], f"{partner}<{major}.{minor + 1}"]

    @property
    def why_not_here(self) -> str:
        if sys.platform not in self.systems:
            return f"{self.title} exists only for {' and '.join(_SYSTEMS[each] for each in self.systems)}."
        return self.not_on_windows_arm if sysconfig.get_platform() == "win-arm64" else ""


_EVERYWHERE = tuple(_SYSTEMS)
_IN_WINDOWS_ML = "On ARM64, DirectML comes with Windows ML: add the runtime `winml`."
_NO_ARM_BUILD = "It has no package for Windows on ARM64."
RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("directml", "DirectML", "onnxruntime-directml", systems=("win32",), not_on_windows_arm=_IN_WINDOWS_ML),
        Recipe("winml", "Windows ML", "onnxruntime-windowsml", ("windowsml[with-ort]",), ("win32",)),
        Recipe(
            "webgpu",
            "WebGPU with GPU timestamps",
            "onnxruntime-webgpu",
            systems=_EVERYWHERE,
            not_on_windows_arm=_NO_ARM_BUILD,
        ),
        Recipe("qnn", "Qualcomm NPU", "onnxruntime", ("onnxruntime-qnn>=2",)),
        Recipe(
            "openvino", "Intel OpenVINO", "onnxruntime", ("onnxruntime-ep-openvino",), not_on_windows_arm=_NO_ARM_BUILD
        ),
        Recipe("cuda", "NVIDIA CUDA", "onnxruntime-gpu[cuda,cudnn]", not_on_windows_arm=_NO_ARM_BUILD, with_cupti=True),
        Recipe(
            "tensorrt-rtx", "NVIDIA TensorRT RTX", "onnxruntime", ("onnxruntime-ep-nv-tensorrt-rtx",), with_cupti=True
        ),
        Recipe("migraphx", "AMD MIGraphX", "onnxruntime-migraphx", systems=("linux",)),
    )
}
_PLAIN = Recipe("onnxruntime", "ONNX Runtime", "onnxruntime", systems=_EVERYWHERE)
_OTHER_NAMES = {"": _PLAIN, "ort": _PLAIN, "onnxruntime": _PLAIN, "dml": RECIPES["directml"]}


def find_recipe(name: str) -> Recipe:
    """`webgpu`, a version of ONNX Runtime such as `1.25` or `ort-1.25.1`, or both: `directml-1.24.4`."""
    parts = _NAME.fullmatch(name)
    recipe = (RECIPES | _OTHER_NAMES).get(parts["recipe"] or "") if parts else None
    if not parts or not recipe:
        raise InputError(
            f"There is no runtime called '{name}' to install. Choose from {', '.join(RECIPES)}, or name a version "
            "of ONNX Runtime such as 1.25. To use a Python that you have, add --python COMMAND."
        )
    version = parts["version"] or ""
    if version and _release(version) < _OLDEST:
        raise InputError(f"ONNX Runtime {version} is too old: onnxscope needs {_OLDEST[0]}.{_OLDEST[1]} or later.")
    if recipe.why_not_here:
        raise InputError(recipe.why_not_here)
    return replace(recipe, version=version)


def how_to_get_genai(runtime: Runtime, packages: Collection[str]) -> str:
    """`packages` are those that the runtime has."""
    if runtime.name == DEFAULT:
        return "To time it as an app runs it, install onnxscope's extra `genai`: `pip install -e .[genai]`."
    package = next((genai for build, genai in _GENAI.items() if build in packages), _GENAI["onnxruntime"])
    if runtime.folder:
        return f"Remove the runtime '{runtime.name}' and add it again, which brings it if a build fits."
    return f"To time it as an app runs it, install `{package}` in the runtime '{runtime.name}'."
