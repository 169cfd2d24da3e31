"""Times a model as a user would, with nothing of onnxscope: `bare_loop.py MODEL INPUTS.npz PROVIDER SECONDS`.

It prints the milliseconds of each run as JSON.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort


def open_session(model: str, provider: str) -> ort.InferenceSession:
    if provider in ort.get_available_providers():
        return ort.InferenceSession(model, providers=[provider], enable_fallback=False)
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    plugin = importlib.import_module("onnxruntime_ep_webgpu")
    ort.register_execution_provider_library(provider, plugin.get_library_path())
    options = ort.SessionOptions()
    options.add_provider_for_devices([each for each in ort.get_ep_devices() if each.ep_name == provider][:1], {})
    return ort.InferenceSession(model, options, enable_fallback=False)


def loop(run: Callable[[], object], seconds: float) -> list[float]:
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        run()
        times.append((time.perf_counter() - started) * 1000)
    return times


def main(model: str, inputs: str, provider: str, seconds: str) -> None:
    run = partial(open_session(model, provider).run, None, dict(np.load(inputs)))
    loop(run, float(seconds) / 2)
    print(json.dumps(loop(run, float(seconds))), flush=True)
    os._exit(0)  # Some providers crash while they shut down.


if __name__ == "__main__":
    main(*sys.argv[1:])
