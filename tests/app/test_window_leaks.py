"""A window that is used all day does not grow."""

import gc
from collections import Counter

from onnxscope.app.events import Event
from onnxscope.app.jobs.job import Job
from onnxscope.app.jobs.process import JobProcess
from onnxscope.app.workspace.documents import Document, Result, Version
from onnxscope.model.graph import Graph
from onnxscope.report.document import Report
from onnxscope.workflows.request import Request
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication
from support import case
from window_support import PATIENCE_MS, open_model, settle

FOLDER = case("clean_cnn").parent.parent / "folders" / "optimum_t5"
COUNTED = (Job, JobProcess, Document, Version, Result, Report, Graph)


def holdings(window):
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    objects = gc.get_objects()
    counts = Counter(type(each).__name__ for each in objects if type(each) in COUNTED)
    counts.update(type(each).__name__ for each in window.findChildren(QObject))
    counts["widgets, with those that have no parent"] = len(QApplication.allWidgets())
    counts["listeners"] = sum(len(each._listeners) for each in objects if type(each) is Event)
    return counts


def use(qtbot, window):
    controller, model = window.controller, case("clean_cnn")
    controller.open(model, Request(model, ["cpu"])).cancel()
    settle(qtbot, window)
    for path in (model, FOLDER):
        open_model(qtbot, window, path)
    window.hooks.views["folder"]()
    for stage in window.state.folder.stages:
        controller.show_stage(stage)
        settle(qtbot, window)
    controller.tabs.step(1)
    while controller.tabs.documents:
        settle(qtbot, window)
        controller.close()
    qtbot.waitUntil(lambda: not window.findChildren(JobProcess), timeout=PATIENCE_MS)


def test_opening_cancelling_and_closing_again_adds_nothing(qtbot, window):
    failures = []
    window.controller.job_failed.connect(lambda _, failure: failures.append(failure.kind))
    use(qtbot, window)
    before = holdings(window)
    use(qtbot, window)

    def has_not_grown():
        assert holdings(window) - before == {}

    qtbot.waitUntil(has_not_grown, timeout=20_000)  # The threads that save and paint let go in their own time.
    assert set(failures) <= {"cancelled"}
