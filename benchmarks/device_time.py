"""Are the times on an NVIDIA GPU true? `python benchmarks/device_time.py FOLDER [--model NAME]... [--seconds S]`

It exports the models into the folder, and keeps the reports there. For each it holds our kernels' times, from CUPTI and
in isolation, against `bare_cuda.py`, and our diagnosis against what a CUDA graph gains. This Python needs
onnxruntime-gpu, and PyTorch for CUDA.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from exported_models import MODELS, export
from onnxscope.model.units import format_ms
from onnxscope.profiler.timing.results import Timing
from onnxscope.report.storage import report_json
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.profiling import time_run
from onnxscope.workflows.request import Request

TITLES = "Model", "Run", "Independent", "Ours", "Led to nodes", "In isolation", "Graph's gain", "Bound by", "Seconds"


class Subject:
    """A model that is loaded everywhere. That happens side by side, and then the models take turns on the GPU."""

    def __init__(self, path: Path, seconds: float, stack: ExitStack) -> None:
        self.path, self.seconds = path, seconds
        self.analysis = analysis = stack.enter_context(Analysis(Request(path, ["cuda", "cuda,cupti=0"])))
        inputs, tensors = path.with_suffix(".npz"), analysis.model.graph.tensors
        np.savez(inputs, **{tensors[name].name: value for name, value in analysis.workload.feeds.items()})
        command = [sys.executable, Path(__file__).with_name("bare_cuda.py"), path, inputs, str(seconds)]
        self.bare = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        stack.callback(self.bare.kill)
        self.runs = [analysis.add_run(target).place() for target in analysis.targets]
        assert self.bare.stdout is not None
        self.bare.stdout.readline()

    def measure(self) -> list[str]:
        bare, took = json.loads(self.bare.communicate("\n")[0] or "{}"), []
        for run in self.runs:
            started = time.perf_counter()
            time_run(run, self.seconds, isolate=None if run is self.runs[0] else True)
            took.append(f"{time.perf_counter() - started:.1f}")
        self.path.with_suffix(".json").write_text(report_json(self.analysis.report), encoding="utf-8")
        traced, isolated = (run.result.timing for run in self.runs)
        if not (bare and traced and isolated and traced.device_busy_ms):
            return [self.path.stem, "failed", *(str(run.result.error or run.result.skipped) for run in self.runs)]
        led_ms = sum(each.time_ms for each in traced.kernels if each.source == "timestamps" and each.nodes)
        return [
            self.path.stem,
            format_ms(traced.median_ms),
            format_ms(bare["kernels_ms"]),
            f"{kernels_ms(traced, 'timestamps') / bare['kernels_ms'] - 1:+.1%}",
            f"{led_ms / kernels_ms(traced, 'timestamps'):.0%}",
            f"{kernels_ms(isolated, 'isolated') / bare['kernels_ms'] - 1:+.1%}",
            f"{bare['plain_ms'] / bare['graph_ms']:.2f}" if "graph_ms" in bare else "–",
            " / ".join(dict.fromkeys(each.diagnosis.bound if each.diagnosis else "–" for each in (traced, isolated))),
            " / ".join(took),
        ]


def kernels_ms(timing: Timing, source: str) -> float:
    return sum(each.time_ms for each in timing.kernels if each.kind == "kernel" and each.source == source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", dest="models", action="append", choices=MODELS)
    parser.add_argument("--seconds", type=float, default=2, help="of sampling, for each side")
    options = parser.parse_args()

    def prepare(name: str) -> list[Subject]:
        return [Subject(path, options.seconds, stack) for path in export(options.folder, [name]).values()]

    with ExitStack() as stack:
        with ThreadPoolExecutor(len(MODELS)) as pool:
            subjects = [subject for each in pool.map(prepare, options.models or MODELS) for subject in each]
        print(f"| {' | '.join(TITLES)} |\n|{'---|' * len(TITLES)}")
        for subject in subjects:
            print(f"| {' | '.join(subject.measure())} |", flush=True)


if __name__ == "__main__":
    main()
