"""What a model does on CUDA, with nothing of onnxscope: `bare_cuda.py MODEL INPUTS.npz SECONDS`.

It says when it has loaded, and starts to measure when it reads a line. Then it prints JSON: the median milliseconds of
plain runs and of runs through a CUDA graph, and a run's kernel time as PyTorch's profiler reads it from CUPTI.
"""

import json
import os
import statistics
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from bare_loop import loop, np, ort

PROVIDER = "CUDAExecutionProvider"
TURNS, PROFILED_RUNS = 5, 20


def through_a_graph(session: Any, feeds: dict[str, Any], results: list[Any]) -> Callable[[], object]:
    """From arrays to arrays, like a plain run. `session` has graph capture on."""
    binding = session.io_binding()
    inputs = {name: ort.OrtValue.ortvalue_from_numpy(value, "cuda") for name, value in feeds.items()}
    outputs = [ort.OrtValue.ortvalue_from_numpy(value, "cuda") for value in results]
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    for output, value in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(output.name, value)

    def run() -> object:
        for name, value in inputs.items():
            value.update_inplace(feeds[name])
        session.run_with_iobinding(binding)
        return [value.numpy() for value in outputs]

    run()
    return run


def kernels_ms(torch: Any, run: Callable[[], object]) -> float:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_RUNS):
            run()
    on_device = (event for event in profile.events() if event.device_type.name == "CUDA")
    return sum(each.device_time for each in on_device if not each.name.startswith("Mem")) / PROFILED_RUNS / 1000


def main(model: str, inputs: str, seconds: str) -> None:
    torch, feeds = import_module("torch"), dict(np.load(inputs))
    import_module("torch._inductor.config")  # The profiler would, which takes seconds.
    session = ort.InferenceSession(model, providers=[PROVIDER], enable_fallback=False)
    rivals: dict[str, Callable[[], object]] = {"plain_ms": lambda: session.run(None, feeds)}
    try:
        capturing = ort.InferenceSession(
            model, providers=[(PROVIDER, {"enable_cuda_graph": "1"})], enable_fallback=False
        )
        rivals["graph_ms"] = through_a_graph(capturing, feeds, list(session.run(None, feeds)))
    except Exception as error:
        print(f"No CUDA graph: {error}", file=sys.stderr)
    print("loaded", flush=True)
    sys.stdin.readline()
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(TURNS):
        for name, run in rivals.items():
            times[name] += loop(run, float(seconds) / TURNS / len(rivals))
    medians = {name: statistics.median(each) for name, each in times.items()}
    print(json.dumps(medians | {"kernels_ms": kernels_ms(torch, rivals["plain_ms"])}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
