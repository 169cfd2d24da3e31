"""The whole window's speed, stalls and memory, each beside its baseline from the same run.

    python benchmarks/window.py [--netron PYTHON] [PART]...

The parts are launch, drawn, coloured, large, folders and stored. Two slow ones run only when named: views and leaks.
PYTHON is an interpreter that can run netron_open.py. Every measurement has a fresh process and an empty
ONNXSCOPE_HOME, so caches are cold.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import onnx
from models import real_model
from synthetic import write_transformer

HERE = Path(__file__).parent
FIRST_PAINT = """
import os, time
from PySide6.QtWidgets import QApplication
from onnxscope.app.main import main

def until_painted(application):
    while not any(window.isExposed() for window in application.topLevelWindows()):
        application.processEvents()
    application.processEvents()
    print(time.time() - float(os.environ["STARTED"]))

QApplication.exec = until_painted
main()
"""
BARE_SESSION = """
import importlib, os, sys, time

os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
import onnxruntime as ort

model, provider = sys.argv[1:]
options = ort.SessionOptions()
options.log_severity_level = 4
if provider != "cpu":
    plugin = importlib.import_module({"qnn": "onnxruntime_qnn", "webgpu": "onnxruntime_ep_webgpu"}[provider])
    name = {"qnn": "QNNExecutionProvider", "webgpu": "WebGpuExecutionProvider"}[provider]
    ort.register_execution_provider_library(name, plugin.get_library_path())
    chip = {"backend_path": plugin.get_qnn_htp_path(), "soc_model": "60", "htp_arch": "73"} if provider == "qnn" else {}
    options.add_provider_for_devices([each for each in ort.get_ep_devices() if each.ep_name == name][:1], chip)
started = time.perf_counter()
ort.InferenceSession(model, options)
print(time.perf_counter() - started)
"""


def run(*command: object, python: str = sys.executable, store: Path | None = None) -> Any:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as temporary:
        if store:
            shutil.copytree(store, Path(home, store.name))
        private = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temporary)
        environment = os.environ | private | {"ONNXSCOPE_HOME": home, "ORT_DISABLE_TELEMETRY": "1"}
        environment["STARTED"] = str(time.time())
        done = subprocess.run([python, *map(str, command)], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def probe(*arguments: object, runs: int = 1, store: Path | None = None) -> dict[str, float]:
    results = [run(HERE / "window_probe.py", *arguments, store=store) for _ in range(runs)]
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def show(what: str, figure: str, target: str) -> None:
    print(f"{what:<46}{figure:<58}{target}", flush=True)


def launch(_: argparse.Namespace, folder: Path) -> None:
    seconds = statistics.median(run("-c", FIRST_PAINT) for _ in range(5))
    show("Launch to empty window", f"{seconds:.2f} s", "1.5 s")


def drawn(arguments: argparse.Namespace, folder: Path) -> None:
    for name in ("kokoro", "piper"):
        ours = probe("open", real_model(name), "cpu", runs=3)
        speed, memory = f"{ours['graph_s']:.2f} s", f"{ours['peak_mb']:.0f} MB"
        if arguments.netron:
            netron = run(HERE / "netron_open.py", "--runs", 1, real_model(name), python=arguments.netron)
            speed += ", Netron " + (netron["failure"] or f"{netron['graph_s']:.1f} s")
            speed += f": {netron['graph_s'] / ours['graph_s']:.0f} times faster"
            memory += f", Netron {netron['peak_mb']:.0f} MB: {ours['peak_mb'] / netron['peak_mb']:.2f} of it"
        show(f"Open to drawn, {name}", speed, "10 times faster")
        show(f"Peak memory of the window, {name}", memory, "0.25 of it" if name == "kokoro" else "")


def coloured(_: argparse.Namespace, folder: Path) -> None:
    for name, provider in (("minilm", "webgpu"), ("minilm", "qnn"), ("piper", "webgpu"), ("piper", "cpu")):
        bare = run("-c", BARE_SESSION, real_model(name), provider)
        ours = probe("open", real_model(name), provider)
        figure = f"{ours['coloured_s']:.2f} s, bare session {bare:.2f} s; longest stall {ours['stall_ms']:.0f} ms"
        show(f"Open to coloured, {name} on {provider}", figure, f"{2 * bare + 1:.2f} s; 100 ms")


def with_huge_weight(path: Path) -> Path:
    """A copy with 4 GB more of external weights, in a sparse file."""
    model, size = onnx.load(path), 2**32
    weight = model.graph.initializer.add(name="huge", data_type=onnx.TensorProto.FLOAT, dims=[size // 4])
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="huge.data")
    model.graph.node.append(onnx.helper.make_node("ReduceSum", ["huge"], ["total"]))
    with path.with_name("huge.data").open("wb") as file:
        file.truncate(size)
    path.with_name("huge.onnx").write_bytes(model.SerializeToString())
    return path.with_name("huge.onnx")


def large(_: argparse.Namespace, folder: Path) -> None:
    small = write_transformer(folder, 10_000)
    at_10k, heavy = probe("open", small, runs=3), probe("open", with_huge_weight(small), runs=3)
    show("Open to drawn, 10,000 nodes", f"{at_10k['graph_s']:.2f} s", "")
    show("The same with 4 GB of external weights", f"{heavy['graph_s']:.2f} s", "the same")
    at_50k = probe("open", write_transformer(folder, 50_000), "cpu")
    ratio = at_50k["graph_s"] / at_10k["graph_s"]
    show("Open to drawn, 50,000 nodes", f"{at_50k['graph_s']:.2f} s, {ratio:.1f} times as long", "5 s, 6.5 times")
    stall = f"{at_50k['stall_ms']:.0f} ms ({at_50k['cpu_stall_ms']:.0f} ms of CPU time)"
    show("Longest stall until 50,000 nodes are coloured", stall, "100 ms")


def folders(_: argparse.Namespace, folder: Path) -> None:
    """A pipeline, and a copy in which one part has 4 GB more of weights. The two take turns."""
    small = HERE.parent / "tests" / "folders" / "diffusion"
    heavy = shutil.copytree(small, folder / "heavy")
    with_huge_weight(heavy / "unet" / "model.onnx").replace(heavy / "unet" / "model.onnx")
    rounds = [[probe("open", each) for each in (small, heavy)] for _ in range(5)]
    light_s, heavy_s = (statistics.median(each["graph_s"] for each in runs) for runs in zip(*rounds, strict=True))
    show("Open to drawn, a folder of four parts", f"{light_s:.2f} s", "")
    show(
        "The same with 4 GB of external weights", f"{heavy_s:.2f} s, {heavy_s / light_s:.2f} times as long", "the same"
    )
    for name, stall in probe("stages", small, "cpu").items():
        show(f"Longest stall: {name}", f"{stall:.0f} ms", "100 ms")


def stored(_: argparse.Namespace, folder: Path) -> None:
    """With 20 documents in the store, all of them in tabs, and with none. The two take turns."""
    store, model = folder / "workspace", real_model("minilm")
    run(HERE / "window_probe.py", "fill", real_model("piper"), 20, store)
    rounds: dict[Path | None, list[dict[str, float]]] = {store: [], None: []}
    for each in [store, None] * 3:
        launch_s = run("-c", FIRST_PAINT, store=each)
        rounds[each].append(probe("open", model, "cpu", store=each) | {"launch_s": launch_s})
    for key, what, target in (
        ("launch_s", "launch", "1.5 s"),
        ("graph_s", "MiniLM drawn", "no slower"),
        ("coloured_s", "MiniLM coloured", "no slower"),
        ("stall_ms", "longest stall", "100 ms"),
        ("cpu_stall_ms", "its CPU time", "100 ms"),
    ):
        full, empty = (statistics.median(each[key] for each in figures) for figures in rounds.values())
        unit = key.rpartition("_")[2]
        show(f"20 documents: {what}", f"{full:.3g} {unit}, {full / empty:.2f} times an empty store's", target)
    back = probe("restore", runs=3, store=store)
    figure = f"{back['shown_s']:.2f} s; longest stall {back['stall_ms']:.0f} ms ({back['cpu_stall_ms']:.0f} ms of CPU)"
    show("20 documents: Piper back on screen", figure, "100 ms")


def views(_: argparse.Namespace, folder: Path) -> None:
    for name, stall in probe("views", real_model("piper"), "cpu").items():
        show(f"Longest stall on piper: {name}", f"{stall:.0f} ms", "100 ms")


def leaks(_: argparse.Namespace, folder: Path) -> None:
    for name, growth in probe("leaks", real_model("minilm"), 100).items():
        show(f"100 opens and cancels: {name.replace('_', ' ')}", f"{growth:+.0f}", "no growth")


PARTS = {part.__name__: part for part in (launch, drawn, coloured, large, folders, stored, views, leaks)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS)[:-2])
    parser.add_argument("--netron", metavar="PYTHON")
    chosen = parser.parse_args()
    show("Measure", "Result", "Target")
    with tempfile.TemporaryDirectory() as scratch:
        for part in chosen.parts:
            PARTS[part](chosen, Path(scratch))
