"""Crashes, hangs and cancels, and what they leave behind."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest
from onnxscope.app.jobs import tasks
from onnxscope.app.jobs.job import Job
from onnxscope.model.units import format_bytes
from onnxscope.runtime.results import LINK, Failure
from onnxscope.widgets.findings_panel import FindingsPanel
from onnxscope.workflows.request import Request
from PySide6.QtWidgets import QMenu
from support import case
from window_support import PATIENCE_MS, button, notices, open_model, settle

SABOTAGE = """
import faulthandler, os, sys, time

def on_import(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] == "onnxruntime":
        with open({marker!r} + ".part", "w") as marker:
            marker.write(str(os.getpid()))
        os.replace({marker!r} + ".part", {marker!r})
        {action}

sys.addaudithook(on_import)
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Make the real worker process do something as it loads ONNX Runtime. It leaves its id in the returned file."""

    def arrange(action):
        marker = tmp_path / "worker.pid"
        (tmp_path / "sitecustomize.py").write_text(SABOTAGE.format(marker=str(marker), action=action))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        return marker

    return arrange


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def hang(qtbot, window, sabotage):
    """A job that is stuck in its worker, and all its processes."""
    marker = sabotage("time.sleep(600)")
    job = window.controller.open(case("clean_cnn"), Request(case("clean_cnn"), ["cpu"]))
    qtbot.waitUntil(lambda: marker.exists() and job.stage == "Starting CPU", timeout=PATIENCE_MS)
    process = psutil.Process(job.process.pid)
    return job, [process, *process.children(recursive=True)]


def wait_for_clean_up(qtbot, family, temporary):
    def is_clean():
        assert [process for process in family if not is_gone(process)] == []
        assert list(temporary.rglob("*")) == []

    qtbot.waitUntil(is_clean, timeout=30_000)


def test_a_worker_crash_keeps_the_graph_and_the_next_try_works(qtbot, window, sabotage, tmp_path):
    sabotage("faulthandler._sigsegv()")
    report = open_model(qtbot, window, case("clean_cnn"))
    assert (window.state.run.error.kind, window.state.run.error.stage) == ("crash", "start")
    assert (window.verdict.level, window.graph.view.graph) == ("bad", report.graph)
    assert window.findChild(FindingsPanel).cards[0].content.title == "Crashed at stage “start”"

    (tmp_path / "sitecustomize.py").unlink()
    button(window.verdict, "Inspect again").click()
    settle(qtbot, window)
    assert (window.state.run.error, window.verdict.level) == (None, "good")


def test_a_cancel_names_the_stage_and_leaves_nothing_behind(qtbot, window, sabotage, temporary):
    _, family = hang(qtbot, window, sabotage)
    assert any(temporary.iterdir())
    button(window.statusBar(), "Cancel").click()
    settle(qtbot, window)
    assert "Cancelled at “Starting CPU”" in notices(window)
    assert window.graph.view.graph.nodes
    assert button(window.verdict, "Inspect again")
    wait_for_clean_up(qtbot, family, temporary)


def test_the_window_survives_the_death_of_the_job_process(qtbot, window, sabotage, temporary):
    _, family = hang(qtbot, window, sabotage)
    family[0].kill()
    settle(qtbot, window)
    assert "analysis process" in notices(window)
    assert "Starting CPU" in notices(window)
    assert window.graph.view.graph.nodes
    wait_for_clean_up(qtbot, family, temporary)


def test_closing_the_window_ends_everything_first(qtbot, window, sabotage, temporary):
    _, family = hang(qtbot, window, sabotage)
    window.close()
    assert not any(temporary.iterdir())
    wait_for_clean_up(qtbot, family, temporary)


def test_nothing_outlives_an_app_that_is_killed(qtbot, home, sabotage, temporary):
    marker = sabotage("time.sleep(600)")
    app = subprocess.Popen([sys.executable, "-m", "onnxscope.app", str(case("clean_cnn")), "-p", "cpu"])
    try:
        qtbot.waitUntil(marker.exists, timeout=PATIENCE_MS)
        family = psutil.Process(app.pid).children(recursive=True)
    finally:
        app.kill()
        app.wait()
    assert int(marker.read_text()) in [process.pid for process in family]
    wait_for_clean_up(qtbot, family, temporary)


def test_opening_and_abandoning_many_times_leaks_nothing(qtbot, window, temporary):
    before = set(psutil.Process().children(recursive=True))
    for _ in range(25):
        window.controller.open(case("clean_cnn"), Request(case("clean_cnn"), ["cpu"]))
    family = set(psutil.Process().children(recursive=True)) - before
    window.controller.close()
    wait_for_clean_up(qtbot, family, temporary)
    qtbot.waitUntil(lambda: len(window.runner.children()) == 1, timeout=PATIENCE_MS)


def test_a_fault_in_a_workflow_is_a_notice_with_details(qtbot, window):
    window.controller.start(Job("Formatting", format_bytes, "many"))
    settle(qtbot, window)
    assert "TypeError" in notices(window)
    assert button(window.notices, "Details")


def test_a_worker_that_dies_while_the_model_runs_keeps_the_colours(qtbot, window, temporary):
    open_model(qtbot, window, case("never_finishes"))
    job = window.controller.analyse("Profiling", tasks.profile)
    cpu_at_last_stage = {}
    job.progressed.connect(cpu_at_last_stage.clear)

    def kill_a_worker_that_is_stuck():
        with suppress(psutil.Error, AttributeError):
            for process in psutil.Process(job.process.pid).children(recursive=True):
                cpu = sum(process.cpu_times()[:2])
                if job.stage == "Timing runs" and cpu > cpu_at_last_stage.setdefault(process, cpu) + 1.5:
                    process.kill()
        return job.is_over

    qtbot.waitUntil(kill_a_worker_that_is_stuck, timeout=PATIENCE_MS)
    run = window.state.run
    assert (run.error.kind, run.error.stage, window.verdict.level) == ("crash", "run", "bad")
    assert all(node.path for node in run.nodes)


def test_a_machine_out_of_reach_can_be_asked_again_and_has_no_timeline_to_export(qtbot, window):
    report = open_model(qtbot, window, case("clean_cnn"))
    lost = report.runs[0].model_copy(update={"error": Failure(LINK, "The link dropped.", blame="machine")})
    window.state.show(report.model_copy(update={"runs": [lost]}))
    button(window.verdict, "Inspect again").click()
    settle(qtbot, window)
    assert window.state.is_answered

    menu = next(each for each in window.findChildren(QMenu) if each.title() == "Export")
    menu.aboutToShow.emit()
    assert [each.text() for each in menu.actions() if not each.isEnabled()] == ["Timeline for Perfetto (.trace.json)…"]
