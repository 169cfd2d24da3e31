"""Are memory and energy true? `python benchmarks/counters.py [-p ID] [MODEL.onnx]...`

It holds what onnxscope measures, in a worker that has already run the model, against a bare program. Without models it
takes a tiny one, MiniLM, ResNet-50 and Piper. For a GPU, give it those that `exported_models.py` writes.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from models import real_model
from onnxscope.model.units import format_bytes, format_energy
from onnxscope.profiler.timing.app_use import AppMeasurer, AppUse
from onnxscope.profiler.timing.latency import DEFAULT_SECONDS, measure_latencies
from onnxscope.profiler.timing.results import Memory, Timing
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.request import Request
from timing_models import resnet50, upscaler


def against(ours: float | None, bare: float | None, describe: Callable[[float], str]) -> str:
    return f"{describe(ours)} against {describe(bare)} ({ours / bare - 1:+.0%})" if ours and bare else "–"


def measure(path: Path, provider: str, folder: Path) -> list[str]:
    with Analysis(Request(path, [provider])) as analysis:
        target, feeds, tensors = analysis.targets[0], analysis.workload.feeds, analysis.model.graph.tensors
        session = analysis.session(target)
        timing = Timing(measure_latencies([(session, feeds)], 0.02)[0].median_ms, {})
        AppMeasurer(session, analysis.model, timing, DEFAULT_SECONDS, lambda _: None).measure(feeds, AppUse())
    np.savez(folder / "inputs.npz", **{tensors[name].name: value for name, value in feeds.items()})
    arguments = (Path(__file__).with_name("bare_counters.py"), path, folder / "inputs.npz")
    command = [*target.runtime.command, *map(str, arguments), target.provider.execution_provider]
    bare = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    memory = timing.memory or Memory(0)
    return [
        path.stem,
        against(memory.host_peak_bytes, bare["host_bytes"], format_bytes),
        against(memory.device_peak_bytes, bare.get("device_bytes"), format_bytes),
        against(timing.energy_mj, bare.get("energy_mj"), format_energy),
    ]


def usual_models(folder: Path) -> list[Path]:
    onnx.save(upscaler("Relu", 8, 8), folder / "tiny.onnx")
    onnx.save(resnet50(), folder / "resnet50.onnx")
    return [folder / "tiny.onnx", real_model("minilm"), folder / "resnet50.onnx", real_model("piper")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-p", dest="provider", default="cpu")
    parser.add_argument("models", nargs="*", type=Path)
    options = parser.parse_args()
    print("| Model | Host memory | Device memory | Energy of a run |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in options.models or usual_models(Path(folder)):
            print(f"| {' | '.join(measure(path, options.provider, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
