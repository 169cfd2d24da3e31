"""Models of different families for the GPU benchmarks: `python benchmarks/exported_models.py FOLDER [NAME]...`

They are PyTorch's own exports, so this needs torch, torchvision and transformers. Their weights are random, which does
not change their speed. Each is exported by a process of its own, and one that is in the folder already is kept.
"""

import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

Example = tuple[Any, dict[str, Any]]
"""A module, and its inputs by name."""


def _classifier(name: str, batch: int = 1) -> Example:
    return import_module("torchvision.models").get_model(name), {"image": _torch().rand(batch, 3, 224, 224)}


def _bert(batch: int, tokens: int) -> Example:
    torch, transformers = _torch(), import_module("transformers")

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.bert = transformers.BertModel(transformers.BertConfig(attn_implementation="eager"))

        def forward(self, input_ids: Any) -> Any:
            return self.bert.pooler(self.bert.encoder(self.bert.embeddings(input_ids))[0])

    return Pooled(), {"input_ids": torch.ones(batch, tokens, dtype=torch.int64)}


def _upscaler() -> Example:
    nn = _torch().nn
    layers = [layer for width in (3, 64, 64, 64, 64) for layer in (nn.Conv2d(width, 64, 3, padding=1), nn.PReLU(64))]
    module = nn.Sequential(*layers, nn.Conv2d(64, 12, 3, padding=1), nn.PixelShuffle(2))
    return module, {"frame": _torch().rand(1, 3, 540, 960)}


def _segmenter() -> Example:
    module = import_module("torchvision.models").get_model("fcn_resnet50", weights_backbone=None, num_classes=2)
    return module, {"image": _torch().rand(2, 3, 520, 520)}


MODELS: dict[str, Callable[[], Example]] = {
    "resnet50": lambda: _classifier("resnet50"),
    "mobilenet_v3": lambda: _classifier("mobilenet_v3_large"),
    "convnext": lambda: _classifier("convnext_tiny"),
    "bert": lambda: _bert(1, 128),
    "vit_batch16": lambda: _classifier("vit_b_16", 16),
    "upscaler": _upscaler,
    "fcn": _segmenter,
}
FREE_BATCH = ("resnet50",)
"""Their first dimension is called `batch`."""


def _torch() -> Any:
    return import_module("torch")


def _export(name: str, path: Path) -> None:
    torch = _torch()
    torch.set_num_threads(2)
    torch.backends.mha.set_fastpath_enabled(False)  # Its fused kernel cannot be exported.
    module, inputs = MODELS[name]()
    for parameter in module.parameters():  # Or the exporter would share biases and scales that start out equal.
        parameter.data += 0.01 * torch.rand_like(parameter) - 0.005
    free = {each: {0: "batch"} for each in (*inputs, "output")} if name in FREE_BATCH else None
    partial = path.with_suffix(".partial")
    names = {"input_names": list(inputs), "output_names": ["output"], "dynamic_axes": free}
    torch.onnx.export(module.eval(), tuple(inputs.values()), str(partial), opset_version=17, dynamo=False, **names)
    partial.replace(path)


def export(folder: Path, names: Iterable[str] = MODELS) -> dict[str, Path]:
    """The paths by name. A model that cannot be exported is reported and left out."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.onnx" for name in names}

    def export_one(name: str) -> None:
        done = subprocess.run([sys.executable, __file__, str(folder), name], capture_output=True, text=True)
        if done.returncode:
            print(f"{name} was not exported: {done.stderr[-600:]}", file=sys.stderr)

    with ThreadPoolExecutor(len(MODELS)) as pool:
        list(pool.map(export_one, [name for name, path in paths.items() if not path.exists()]))
    return {name: path for name, path in paths.items() if path.exists()}


if __name__ == "__main__":
    into, *wanted = sys.argv[1:]
    if len(wanted) == 1:
        Path(into).mkdir(parents=True, exist_ok=True)
        _export(wanted[0], Path(into, f"{wanted[0]}.onnx"))
    else:
        print(*export(Path(into), wanted or MODELS).values(), sep="\n")
