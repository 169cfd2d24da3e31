"""Drives the real window in a process of its own for `window.py`, and prints what it measured as JSON."""

import gc
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from onnxscope.app.jobs.process import JobProcess
from onnxscope.app.window.launch import tune_interpreter
from onnxscope.app.workspace.documents import store_folder
from onnxscope.workflows.request import Request
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication


class Probe:
    def __init__(self) -> None:
        tune_interpreter()
        self.application = QApplication([])
        spare = JobProcess(preload=True)
        from onnxscope.app.window.main_window import MainWindow

        self.window = MainWindow(spare=spare)
        self.window.is_unattended = True
        self.window.show()
        gc.freeze()
        self.stall_s = self.cpu_stall_s = 0.0
        self.wait(lambda: self.window.runner.is_warm)
        self.stall_s = self.cpu_stall_s = 0.0

    def wait(self, is_done: Callable[[], object], first: Callable[[], object] = lambda: None) -> None:
        """Run the event loop, noting the longest gap between the ticks of a fast timer."""
        loop, last = QEventLoop(), [time.perf_counter(), time.thread_time()]

        def tick() -> None:
            now = [time.perf_counter(), time.thread_time()]
            self.stall_s = max(self.stall_s, now[0] - last[0])
            self.cpu_stall_s = max(self.cpu_stall_s, now[1] - last[1])
            last[:] = now
            if is_done():
                loop.quit()

        first()
        timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(tick)
        timer.start()
        loop.exec()
        timer.stop()

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.wait(lambda: time.perf_counter() > end)

    def is_idle(self) -> bool:
        view = self.window.graph.view
        is_working = self.window.runner.jobs or self.window.controller.keeper.is_busy
        return not is_working and not (view.isVisible() and view.is_busy)

    def open(self, model: str, provider: str = "") -> dict[str, float]:
        """With no provider, the job ends once the graph has its shapes."""
        window, times, started = self.window, {}, time.perf_counter()
        for name, signal in (
            ("graph_s", window.graph.view.graph_painted),
            ("coloured_s", window.graph.view.colours_painted),
        ):
            signal.connect(lambda name=name: times.setdefault(name, time.perf_counter() - started))
        window.devices.survey = lambda: None  # It would go on to choose a provider.
        window.controller.tabs.restore(show=False)
        self.wait(
            self.is_idle, lambda: window.controller.open(Path(model), Request(Path(), [provider] if provider else []))
        )
        assert window.state.report and "onnx" not in sys.modules
        return times | {
            "stall_ms": self.stall_s * 1000,
            "cpu_stall_ms": self.cpu_stall_s * 1000,
            "peak_mb": _peak() / 1e6,
        }

    def fill(self, model: str, count: str, store: str) -> dict[str, float]:
        """Leave a store in which each document has this model's inspection."""
        self.open(model, "cpu")
        controller, report, request = self.window.controller, self.window.state.report, self.window.state.request
        for number in range(1, int(count)):
            document = controller.add_tab(Path(model).with_name(f"{number}.onnx"))
            document.used = 0
            document.current_version.merge(report, request)
        controller.keeper.shut_down()
        shutil.copytree(store_folder(), store)
        return {}

    def restore(self) -> dict[str, float]:
        started = time.perf_counter()
        self.wait(lambda: self.window.state.run and self.is_idle(), self.window.controller.tabs.restore)
        stalls = {"stall_ms": self.stall_s * 1000, "cpu_stall_ms": self.cpu_stall_s * 1000}
        return stalls | {"shown_s": time.perf_counter() - started}

    def views(self, model: str, provider: str) -> dict[str, float]:
        """The longest stall, in milliseconds, while each `--view` does its work and is first shown."""
        self.open(model, provider)
        self.pause(2)
        stalls = {}
        for name in ("timeline", "passes", "compare"):
            self.stall_s = self.cpu_stall_s = 0.0
            self.wait(self.is_idle, self.window.hooks.views[name])
            self.pause(0.5)
            stalls |= {name: self.stall_s * 1000, f"{name}, CPU time": self.cpu_stall_s * 1000}
        return stalls

    def stages(self, folder: str, provider: str) -> dict[str, float]:
        """The longest stall, in milliseconds, while a folder opens, each stage is shown, and then the Folder view."""
        window, stalls = self.window, {"opening": self.open(folder, provider)["stall_ms"]}
        stalls["opening, CPU time"] = self.cpu_stall_s * 1000
        self.pause(3)
        assert window.state.folder
        steps = [("another stage", partial(window.controller.show_stage, each)) for each in window.state.folder.stages]
        for name, step in (*steps, ("the Folder view", window.hooks.views["folder"])):
            self.stall_s = self.cpu_stall_s = 0.0
            self.wait(self.is_idle, step)
            for key, seconds in ((name, self.stall_s), (f"{name}, CPU time", self.cpu_stall_s)):
                stalls[key] = max(stalls.get(key, 0), seconds * 1000)
        assert "onnx" not in sys.modules
        return stalls

    def leaks(self, model: str, count: str) -> dict[str, float]:
        """Open and cancel, at every stage in turn, after two sets of ten that are not counted.

        In its first pause the window imports its views, into the memory that the opens before have freed. So only the
        second set shows how much the allocator keeps at hand for this model.
        """
        me, holdings = psutil.Process(), []
        for rounds in (10, 10, int(count)):
            for number in range(rounds):
                self._open_and_cancel(Path(model), after_stages=number % 5)
            holdings.append(self._holdings(me))
        return {name: value - holdings[-2][name] for name, value in holdings[-1].items()}

    def _open_and_cancel(self, model: Path, after_stages: int) -> None:
        job, stages = self.window.controller.open(model, Request(Path(), ["cpu"])), set[str]()
        job.progressed.connect(lambda: stages.add(job.stage))
        self.wait(lambda: job.is_over or len(stages) >= after_stages)
        job.cancel()
        self.wait(self.is_idle)

    def _holdings(self, me: psutil.Process) -> dict[str, float]:
        self.window.controller.close()
        self.wait(lambda: self.window.runner.is_warm)
        self.pause(2)
        gc.collect()
        return {
            "processes": len(me.children(recursive=True)),
            "open_files": me.num_handles() if sys.platform == "win32" else me.num_fds(),
            "temporary_files": len(os.listdir(tempfile.gettempdir())),
            "threads": me.num_threads(),
            "python_objects": len(gc.get_objects()),
            "megabytes": me.memory_info().rss / 1e6,
        }


def _peak() -> int:
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    memory = psutil.Process().memory_info()
    return getattr(memory, "peak_wset", memory.rss)


if __name__ == "__main__":
    probe = Probe()
    print(json.dumps(getattr(probe, sys.argv[1])(*sys.argv[2:])))
    probe.window.close()
