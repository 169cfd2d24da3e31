"""`onnxscope quantize` beside ONNX Runtime's stock recipe for Qualcomm, on samples that neither has seen.

    python benchmarks/quantizing.py EXPORTS [NAME]... [--no-stock] [--no-emulator]

EXPORTS is a folder with the files that `CASES` names; a case whose file is not there is left out. The errors are worked
out here, with plain ONNX Runtime, and not taken from the report.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
import quantizing_data as data
from models import models_folder, real_model
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config, qnn_preprocess_model
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed
from onnxscope.model.reader import read_model
from onnxscope.workflows import api
from onnxscope.workflows.analysis import Analysis
from PIL import Image

Feeds = dict[str, np.ndarray]
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass
class Case:
    file: str
    samples: str
    make: Callable[[str], data.Made]
    form: str = "w8a16"
    normalizing: tuple[tuple[float, ...], tuple[float, ...]] = ((0,), (1,))
    parts: dict[str, slice] = field(default_factory=dict)
    """Channels of the one output that are judged apart."""
    emulates: bool = True


def _features(part: str) -> data.Made:
    random = np.random.default_rng(part == "given")
    return ({"x": random.normal(size=(1, 8, 50)).astype(np.float32)} for _ in range(16))


CASES = {
    "minilm": Case("", "sentences", data.sentences),
    "resnet": Case("resnet50_fp32.onnx", "photographs-224", data.photographs(224), normalizing=IMAGENET),
    "scores": Case(
        "scores_quantized_away_float.onnx", "features", _features, "w8a8",
        parts={"boxes": slice(4), "scores": slice(4, None)},
    ),
    "detector": Case("yolo_nms.onnx", "photographs-320", data.photographs(320), "w8a8"),
    "dinov2": Case("dinov2_legacy.onnx", "photographs-224", data.photographs(224), "w8a16", IMAGENET, emulates=False),
    "whisper": Case("encoder_model.onnx", "sounds", data.sounds, emulates=False),
}  # fmt: skip


def read_samples(folder: Path, case: Case, model: Path) -> list[Feeds]:
    def read(file: Path) -> Feeds:
        if file.suffix == ".npz":
            return dict(np.load(file))
        pixels = (np.asarray(Image.open(file)) / 255 - case.normalizing[0]) / case.normalizing[1]
        return {graph.tensors[graph.inputs[0]].name: pixels.transpose(2, 0, 1)[None].astype(np.float32)}

    graph = read_model(model).graph
    return [read(file) for file in sorted(folder.iterdir())]


def on_cpu(model: Path, samples: list[Feeds]) -> list[list[Any]]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return [list(session.run(None, feeds)) for feeds in samples]


def on_emulator(model: Path, feeds: Feeds) -> list[Any]:
    with Analysis(api.Request(model, ["qnn"], timeout=1800)) as analysis:
        graph = analysis.model.graph
        found = analysis.session(analysis.targets[0]).run({at: feeds[graph.tensors[at].name] for at in graph.inputs})
        return [found[name] for name in graph.outputs]


def errors(case: Case, expected: Iterable[list[Any]], actual: Iterable[list[Any]]) -> str:
    """Of each output or part, pooled over the samples."""
    found = []
    for wanted, given in zip(zip(*expected, strict=True), zip(*actual, strict=True), strict=True):
        for name, part in (case.parts or {"": slice(None)}).items():
            ours, theirs = (np.concatenate(each).astype(np.float64)[:, part] for each in (wanted, given))
            found.append(f"{name} {np.linalg.norm(ours - theirs) / np.linalg.norm(ours):.1%}".strip())
    return ", ".join(found)


def stock(model: Path, output: Path, samples: list[Feeds], form: str) -> None:
    proto, prepared, remaining = onnx.load(model), output.with_suffix(".prepared.onnx"), iter(samples)
    for name, value in samples[0].items():
        make_input_shape_fixed(proto.graph, name, list(value.shape))
    onnx.save(proto, prepared)
    qnn_preprocess_model(prepared, prepared, fuse_layernorm=True)
    reader: Any = SimpleNamespace(get_next=lambda: next(remaining, None))
    activations = quantization.QuantType.QUInt16 if form == "w8a16" else quantization.QuantType.QUInt8
    quantization.quantize(prepared, output, get_qnn_qdq_config(prepared, reader, activation_type=activations))


def ours(model: Path, output: Path, folder: Path, case: Case) -> dict[str, Any]:
    """With an empty cache. The time is of the whole command."""
    mean, deviation = (",".join(map(str, each)) for each in case.normalizing)
    flags = ["-p", "qnn", "--to", case.form, "--data", folder, "--image-mean", mean, "--image-std", deviation]
    command = [sys.executable, "-P", "-m", "onnxscope.app", "quantize", model, "-o", output, *flags]
    before, started = os.times(), time.perf_counter()
    environment = os.environ | {"ONNXSCOPE_HOME": str(output.parent / "home")}
    done = subprocess.run([*command, "--allow-over-budget", "--json"], stdout=subprocess.PIPE, env=environment)
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
    report = json.loads(done.stdout)
    found, names = report["quantization"], {node["id"]: node["name"] for node in report["graph"]["nodes"]}
    print(f"  {time.perf_counter() - started:.0f} s, with {cpu_s:.0f} s of CPU time. {found['text']}")
    print("  tried:", "; ".join(f"{len(each['promoted'])} promoted {each['error']:.1%}" for each in found["tried"]))
    weights = sorted((each for each in found["sensitivity"] if each["weights"]), key=lambda each: -each["weights"])
    print("  most sensitive weights:", *(f"{names[each['node']]} {each['weights']:.1%}" for each in weights[:3]))
    return found


def placement(model: Path) -> str:
    run = api.inspect(api.Request(model, ["qnn"], timeout=1800)).runs[0]
    ends = {cause.id for cause in run.causes if cause.code == "io-quantization"}
    left = sum(node.path in ("fallback", "host") and node.cause not in ends for node in run.nodes)
    return "fails to compile" if run.error else f"{left} nodes on the CPU besides the ends"


def measure(name: str, model: Path, folder: Path, flags: argparse.Namespace) -> None:
    case = CASES[name]
    if name == "detector":
        nms = next(node.name for node in read_model(model).graph.nodes if node.op_type == "NonMaxSuppression")
        splitting = api.split(api.Request(model, ["cpu"]), folder / "parts", at=[nms]).splitting
        assert splitting
        model = folder / "parts" / splitting.parts[0].file
    samples = data.write(models_folder() / "samples" / case.samples, case.make)
    unseen = read_samples(samples / "unseen", case, model)
    expected = on_cpu(model, unseen)

    def describe(title: str, made: Path) -> list[list[Any]]:
        actual, size = on_cpu(made, unseen), made.stat().st_size / model.stat().st_size
        print(f"  {title}: error {errors(case, expected, actual)}; {size:.0%} of the size; {placement(made)}")
        return actual

    print(f"{name}, {case.form}")
    if ours(model, folder / "ours.onnx", samples / "given", case)["output"]:
        actual = describe("onnxscope", folder / "ours.onnx")
        if case.emulates and not flags.no_emulator:
            emulated = [on_emulator(folder / "ours.onnx", unseen[0])]
            against = (errors(case, each[:1], emulated) for each in (expected, actual))
            print("  emulator, one sample: {} from the float model, {} from the same file on the CPU".format(*against))
    if not flags.no_stock:
        stock(model, folder / "stock.onnx", read_samples(samples / "given", case, model), case.form)
        try:
            describe("stock", folder / "stock.onnx")
        except Exception as error:  # ONNX Runtime's errors have no common base.
            print(f"  stock: its model does not run. {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exports", type=Path)
    parser.add_argument("names", nargs="*", default=list(CASES), metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--no-stock", action="store_true")
    parser.add_argument("--no-emulator", action="store_true")
    flags = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in flags.names:
        model = next(flags.exports.rglob(CASES[name].file), None) if CASES[name].file else real_model(name)
        if model:
            with tempfile.TemporaryDirectory() as folder:
                measure(name, model, Path(folder), flags)


if __name__ == "__main__":
    main()
