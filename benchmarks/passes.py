"""How soon the passes appear, how fast the scrubber moves, and whether the lineage is complete on real models.

python benchmarks/passes.py speed
python benchmarks/passes.py lineage [-p ID]... [MODEL]...
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import onnx
from models import SOURCES, light_models, models_folder, real_model
from onnxscope.report.document import Report
from onnxscope.runtime.home import cache_folder
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.passes import passes
from onnxscope.workflows.request import Observer, Request

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from pass_checks import replay_and_check

LAYER_NORM = ["ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


class FirstPass(Observer):
    def __init__(self) -> None:
        self.started, self.seconds = time.perf_counter(), 0.0

    def publish(self, report: Report) -> None:
        """Only one of ONNX Runtime's own passes counts."""
        if not self.seconds and any(step.can_disable for run in report.runs for step in run.passes or ()):
            self.seconds = time.perf_counter() - self.started


def bare_session_seconds(path: Path) -> float:
    """ONNX Runtime loading the file itself, in a process that has already started."""
    with Analysis(Request(path, ["cpu"])) as analysis:
        session = analysis.session(analysis.targets[0]).with_model(onnx.load(path))
        return session.load(verbose=False).seconds


def speed() -> None:
    print_head("Model", "Bare session, s", "Limit, s", "First pass, s", "Of the limit", "All steps, s", "Cached, s")
    reports = {}
    for name in SOURCES:
        request, bare = Request(real_model(name), ["cpu"]), bare_session_seconds(real_model(name))
        first = FirstPass()
        reports[name] = passes(request, first)
        whole, again = time.perf_counter() - first.started, FirstPass()
        passes(request, again)
        limit = 2 * bare + 1
        print_row(
            name, *(f"{x:.2f}" for x in (bare, limit, first.seconds, first.seconds / limit, whole, again.seconds))
        )
    print()
    scrub(reports["piper"])


def scrub(report: Report) -> None:
    """From the key press to the finished paint, in the real window, forwards through every step and back."""
    from onnxscope.app.window.launch import tune_interpreter
    from onnxscope.app.window.main_window import MainWindow
    from onnxscope.widgets.graph.view import GraphView
    from onnxscope.widgets.passes.scrubber import Scrubber
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    tune_interpreter()
    window = MainWindow()
    window.is_unattended = True
    window.show()
    window.state.reset(Path("report.json"), False, window.state.request)
    window.state.show(report)

    def wait(seconds: float = 0) -> None:
        until = time.perf_counter() + seconds
        application.processEvents()
        while any(view.is_busy for view in window.findChildren(GraphView)) or time.perf_counter() < until:
            time.sleep(0.002)
            application.processEvents()

    wait()
    window.hooks.views["passes"]()
    while True:  # Until the steps have been laid out ahead, which shows in the other threads going idle.
        used = time.process_time() - time.thread_time()
        wait(1)
        if time.process_time() - time.thread_time() - used < 0.06:
            break
    scrubber, count = window.findChild(Scrubber), len(report.runs[0].passes or ())
    assert scrubber
    times, work = [], []
    for key in [Qt.Key.Key_Left] * count + [Qt.Key.Key_Right] * count:
        started, used = time.perf_counter(), time.process_time()
        QTest.keyClick(scrubber.track, key)
        wait()
        times.append((time.perf_counter() - started) * 1000)
        work.append((time.process_time() - used) * 1000)
        wait(0.3)
    window.close()
    print_head("Model", "Moves", "Median, ms", "Slowest, ms", "Median CPU, ms", "Most CPU, ms")
    print_row(
        "piper", len(times), *(f"{pick(each):.0f}" for each in (times, work) for pick in (statistics.median, max))
    )


def lineage(providers: list[str], chosen: list[str]) -> int:
    light = {path.stem.removeprefix("light_"): path for path in light_models()}
    print_head(
        "Model", "Provider", "Steps", "Merged steps", "Nodes", "Removed", "Kernels", "Inserted", "Seconds", "Faults"
    )
    failures = 0
    for name in chosen or [*SOURCES, *light]:
        for provider in providers:
            started = time.perf_counter()
            report, faults = replay_and_check(Request(light.get(name) or real_model(name), [provider]))
            run = report.runs[0]
            kernels = run.pass_analysis.kernels if run.pass_analysis else []
            norms = [each.nodes for each in kernels if each.op_type == "LayerNormalization" and name == "minilm"]
            if any([report.graph.node[node].op_type for node in nodes] != LAYER_NORM for nodes in norms):
                faults.append("a LayerNormalization has other nodes than it replaced")
            failures += bool(faults)
            steps, removed = run.passes or [], run.pass_analysis.removed if run.pass_analysis else []
            print_row(
                name, provider, len(steps), sum(bool(step.merged_with) for step in steps), len(report.graph.nodes),
                sum(len(each.nodes) for each in removed), len(kernels), sum(not each.nodes for each in kernels),
                f"{time.perf_counter() - started:.1f}", "; ".join(faults) or "none",
            )  # fmt: skip
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("speed", "lineage"))
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("-p", "--provider", action="append", default=[])
    arguments = parser.parse_intermixed_args()
    if arguments.what == "lineage":
        shutil.rmtree(cache_folder("passes"), ignore_errors=True)
        return int(bool(lineage(arguments.provider or ["cpu"], arguments.models)))
    os.environ["ONNXSCOPE_MODELS"] = str(models_folder())
    with tempfile.TemporaryDirectory() as home:  # An empty cache.
        os.environ["ONNXSCOPE_HOME"] = home
        speed()
    return 0


if __name__ == "__main__":
    sys.exit(main())
