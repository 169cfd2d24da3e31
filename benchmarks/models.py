"""The real models that benchmarks use. They are downloaded once, into ONNXSCOPE_MODELS or the app's cache."""

import os
from pathlib import Path

import onnx
from onnxscope.runtime.home import cache_folder

SOURCES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def models_folder() -> Path:
    return Path(os.environ.get("ONNXSCOPE_MODELS") or cache_folder("models"))


def real_model(name: str) -> Path:
    path = models_folder() / f"{name}.onnx"
    if not path.exists():
        from huggingface_hub import hf_hub_download

        Path(hf_hub_download(*SOURCES[name], local_dir=models_folder() / "downloads")).replace(path)
    return path


def light_models() -> list[Path]:
    """Nine classic CNNs that the onnx package ships, with uniform weights."""
    return sorted((Path(onnx.__file__).parent / "backend" / "test" / "data" / "light").glob("*.onnx"))
