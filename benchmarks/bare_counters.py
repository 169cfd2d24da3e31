"""Memory and energy with nothing of onnxscope: `bare_counters.py MODEL INPUTS.npz PROVIDER`. For Linux.

It prints JSON. Off the CPU it reads NVML through nvidia-ml-py, for the first GPU, which nothing else may be using.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module

import numpy as np
from bare_loop import open_session


def repeat(step: Callable[[], object], seconds: float) -> int:
    count, deadline = 0, time.perf_counter() + seconds
    while count < 5 or time.perf_counter() < deadline:
        step()
        count += 1
    return count


def watts(energy: Callable[[], int], step: Callable[[], object], seconds: float) -> tuple[float, float]:
    """And the milliseconds of a step. It begins and ends at a tick of the counter."""

    def next_tick() -> tuple[float, int]:
        before = energy()
        while (now := energy()) == before:
            step()
        return time.perf_counter(), now

    began, first = next_tick()
    count = repeat(step, seconds)
    step_ms = (time.perf_counter() - began) * 1000 / count
    ended, last = next_tick()
    return (last - first) / (ended - began) / 1000, step_ms


def main(model: str, inputs: str, provider: str) -> None:
    nvml = None if provider == "CPUExecutionProvider" else import_module("pynvml")
    gpu = nvml and (nvml.nvmlInit() or nvml.nvmlDeviceGetHandleByIndex(0))
    before = nvml.nvmlDeviceGetMemoryInfo(gpu).used if nvml else 0
    session, feeds = open_session(model, provider), dict(np.load(inputs))

    def run() -> None:
        session.run(None, feeds)

    repeat(run, 0.3)
    with open("/proc/self/status") as status:
        sizes = [int(line.split()[1]) * 1024 for line in status if line.startswith(("VmHWM", "VmRSS"))]
    found: dict[str, float] = {"host_bytes": max(sizes)}
    if nvml:
        found["device_bytes"] = nvml.nvmlDeviceGetMemoryInfo(gpu).used - before
        running, run_ms = watts(lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(gpu), run, 1.3)
        time.sleep(0.3)
        idle, _ = watts(lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(gpu), lambda: time.sleep(0.002), 0.7)
        found |= {"energy_mj": (running - idle) * run_ms, "idle_watts": idle, "running_watts": running}
    print(json.dumps(found), flush=True)
    os._exit(0)  # Some providers crash while they shut down.


if __name__ == "__main__":
    main(*sys.argv[1:])
