"""What `tuning.py` holds `tune` against, with nothing of onnxscope. Each of these is a process of its own.

    bare_rivals.py halve MODEL HALF                       converts with ONNX Runtime's own float16 converter
    bare_rivals.py expert MODEL INPUTS.npz HALF FIXED ID  times the usual expert steps, and FIXED if there is that file
    bare_rivals.py code MODEL INPUTS.npz CODE.py FIRST    times generated Python, and holds it to FIRST on the CPU

The last two print JSON. Times are medians in milliseconds, from numpy inputs to numpy outputs.
"""

import json
import os
import runpy
import statistics
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from bare_loop import loop, np, ort

Run = Callable[[], Any]

PROVIDERS = {"cuda": "CUDAExecutionProvider", "webgpu": "WebGpuExecutionProvider", "cpu": "CPUExecutionProvider"}
LAYOUTS = {"cuda": {"prefer_nhwc": "1"}, "webgpu": {"preferredLayout": "NCHW"}}


def median_ms(run: Run, seconds: float) -> float:
    loop(run, seconds / 5)
    return statistics.median(loop(run, seconds))


def halve(model: str, half: str) -> None:
    onnx, converter = import_module("onnx"), import_module("onnxruntime.transformers.float16")
    converted = converter.convert_float_to_float16(onnx.load(model), keep_io_types=True)
    ordered = import_module("onnxruntime.transformers.onnx_model").OnnxModel(converted)
    ordered.topological_sort()
    onnx.save(ordered.model, half)


def run_of(model: str, provider: str, options: dict[str, str], feeds: dict[str, Any], results: list[Any]) -> Run:
    settings = ort.SessionOptions()
    for key, value in options.items() if provider == "webgpu" else ():
        settings.add_session_config_entry(f"ep.webgpuexecutionprovider.{key}", value)
    providers = [(PROVIDERS[provider], options if provider == "cuda" else {})]
    session = ort.InferenceSession(model, settings, providers, enable_fallback=False)
    if "enable_cuda_graph" in options:
        return import_module("bare_cuda").through_a_graph(session, feeds, results)
    return lambda: session.run(None, feeds)


def expert(model: str, inputs: str, half: str, fixed: str, provider: str) -> dict[str, float]:
    feeds, layout, graph = dict(np.load(inputs)), LAYOUTS.get(provider, {}), {"enable_cuda_graph": "1"}
    ways = {"plain": (model, {}), "layout": (model, layout), "float16": (half, {})}
    if os.path.exists(fixed):
        ways["fix"] = fixed, {}
    if provider == "cuda":
        ort.preload_dlls()
        ways |= {"capture": (model, graph), "float16+capture": (half, graph), "all three": (half, graph | layout)}
    times, results = {}, []
    for label, (path, options) in ways.items():
        try:
            run = run_of(path, provider, options, feeds, results)
            results = results or run()
            times[label] = median_ms(run, 0.5)
        except Exception as error:
            print(f"{label} fails: {str(error)[-200:]}", file=sys.stderr)
    return times


def code(model: str, inputs: str, module: str, original: str) -> dict[str, float]:
    run, feeds = runpy.run_path(module)["load"](model), dict(np.load(inputs))
    milliseconds = median_ms(lambda: run(feeds), 1.5)
    other = {
        name: np.random.default_rng(1).permutation(each.ravel()).reshape(each.shape) for name, each in feeds.items()
    }
    expected = np.asarray(ort.InferenceSession(original, providers=[PROVIDERS["cpu"]]).run(None, other)[0])
    return {"ms": milliseconds, "error": float(np.linalg.norm(run(other)[0] - expected) / np.linalg.norm(expected))}


if __name__ == "__main__":
    ort.set_default_logger_severity(4)
    print(json.dumps({"halve": halve, "expert": expert, "code": code}[sys.argv[1]](*sys.argv[2:])), flush=True)
    os._exit(0)  # Some providers crash while Python shuts down.
