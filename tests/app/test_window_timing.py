"""Run, the views of a profile, and getting results out, in the real window."""

import os
import shutil
import subprocess
import sys
import zipfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from onnxscope.app.window.state import Selection
from onnxscope.diagram.palette import LIGHT
from onnxscope.report.storage import load_report
from onnxscope.widgets.dialogs import BundleDialog, ReduceDialog
from onnxscope.widgets.theme import theme
from onnxscope.workflows import api
from onnxscope.workflows.exporting import stage_bundle
from onnxscope.workflows.request import Observer
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu
from support import case, write_model
from window_support import PATIENCE_MS, notices, open_model, settle

SAVED = Path(__file__).parent.parent / "formats" / "report-1-comparison.json"


def trigger(window, text):
    for menu in window.findChildren(QMenu):
        if menu.title() == "Export":
            menu.aboutToShow.emit()
    next(each for each in window.findChildren(QAction) if each.text().replace("&", "").startswith(text)).trigger()


def shown_dialog(qtbot, window, kind):
    def visible():
        return next((each for each in window.findChildren(kind) if each.isVisible()), None)

    qtbot.waitUntil(lambda: visible() is not None, timeout=PATIENCE_MS)
    return visible()


def save_as(qtbot, window, path):
    dialog = shown_dialog(qtbot, window, QFileDialog)
    dialog.fileSelected.emit(str(path))
    dialog.reject()
    settle(qtbot, window)


@pytest.fixture
def saved(window):
    window.state.reset(SAVED, False, window.state.request)
    window.state.show(load_report(SAVED))
    return window.state.run


@pytest.mark.provider("webgpu")
def test_run_gives_a_timeline_whose_events_select_their_nodes(qtbot, window):
    theme().apply("light")
    open_model(qtbot, window, case("opset_gap"), "webgpu")
    trigger(window, "Run")
    settle(qtbot, window)
    timing, plot = window.state.run.timing, window.show_page("timeline").plot
    lanes = timing.iterations[timing.typical_iteration].lanes
    row, lane = next((row, lane) for row, lane in enumerate(lanes) if lane.kind == "cpu")
    plot.set_visible_range(lane.start_ms[0] - lane.duration_ms[0], lane.start_ms[0] + 2 * lane.duration_ms[0])
    qtbot.wait(50)
    inside = QPointF(lane.start_ms[0] + 0.9 * lane.duration_ms[0], row + 0.25)
    place = plot.plot.mapFromScene(plot.plot.getViewBox().mapViewToScene(inside))

    def colour():
        return plot.plot.viewport().grab().toImage().pixelColor(place).name()

    assert colour() == LIGHT.device("cpu")
    qtbot.mouseClick(plot.plot.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert [window.state.graph.node[node].op_type for node in window.graph.view.selected_nodes] == ["GridSample"]
    assert colour() == LIGHT.selection
    assert "GridSample" in plot.describe_at(inside.x(), inside.y())


def test_marked_range_is_added_up(window, saved):
    panel = window.show_page("timeline")
    panel.plot.mark(0, 1e6)
    assert "marked: " in panel.headline.text()
    assert "CPU kernels" in panel.headline.text()


def test_a_budget_is_judged_and_belongs_to_its_document(qtbot, window, tmp_path):
    def show(path):
        window.controller.open(path)
        settle(qtbot, window)
        return window.show_page("timeline")

    panel = show(SAVED)
    panel.budget.setCurrentText("0,001 ms")
    panel.budget.lineEdit().editingFinished.emit()
    assert "times the budget of 1 µs" in panel.headline.text()
    assert show(Path(shutil.copy(SAVED, tmp_path))).budget.budget_ms is None
    assert show(SAVED).budget.budget_ms == 0.001


def test_kernel_table_sorts_groups_and_shares_the_selection(window, saved):
    panel = window.show_page("kernels")
    model = panel.table.model()
    assert [group.time_ms for group in model.rows] == sorted((each.time_ms for each in model.rows), reverse=True)
    row = next(row for row, group in enumerate(model.rows) if group.nodes)
    window.state.select(Selection((model.rows[row].nodes[0],)))
    assert row in [index.row() for index in panel.table.selectionModel().selectedRows()]

    rows = model.rowCount()
    panel.grouping.setCurrentText("By operator")
    assert model.rowCount() < rows
    panel.table.selectRow(next(row for row, group in enumerate(model.rows) if group.name == "Softsign"))
    assert {window.state.graph.node[node].op_type for node in window.state.selection.nodes} == {"Softsign"}


def test_latency_and_roofline_show_a_saved_run(window, saved):
    assert len(window.show_page("latency").breakdown.parts) == len(saved.timing.breakdown_ms)
    roofline = window.show_page("roofline")
    roofline.tops.setValue(40)
    assert roofline.points
    assert "40 TOPS promises" in roofline.promise.text()
    assert sum(time for _, time, _ in roofline.gap.parts) == pytest.approx(saved.timing.median_ms)


def test_the_roofline_s_names_cover_no_point_and_no_other_name(window, saved):
    roofline = window.show_page("roofline")
    window.resize(1366, 768)
    QApplication.processEvents()
    roofline.grab()
    names, boxes = zip(*roofline.labels.shown, strict=True)
    assert "whole model" in names
    assert any(roofline.points[0].name[-12:] in name for name in names)
    assert not any(one.intersects(other) for one, other in combinations(boxes, 2))
    assert not any(box.contains(*point) for box in boxes for point in roofline.labels.points_px)


def test_issue_goes_to_the_clipboard_and_the_page_to_a_file(qtbot, window, saved, tmp_path):
    trigger(window, "Copy as GitHub issue")
    settle(qtbot, window)
    assert "### Describe the issue" in QApplication.clipboard().text()
    trigger(window, "Web page")
    save_as(qtbot, window, tmp_path / "page.html")
    assert "<svg" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_bundle_takes_the_users_values_only_if_they_tick_the_box(qtbot, window, tmp_path):
    model = write_model(tmp_path / "model.onnx", "g (int64[2] a, int64[2] b) => (int64[2] y) { y = Div(a, b) }")
    np.savez(tmp_path / "in.npz", a=[4111111111, 5], b=[4222222222, 0])
    request = api.Request(model, ["cpu"], inputs=[str(tmp_path / "in.npz")])
    dialog = BundleDialog(window, stage_bundle(api.check(request), tmp_path, True, request, Observer()))
    for is_ticked in (False, True):
        dialog.share.setChecked(is_ticked)
        listed = [dialog.files.topLevelItem(row).text(0) for row in range(dialog.files.topLevelItemCount())]
        assert zipfile.ZipFile(dialog.offer.path).namelist() == listed
        assert ("reduced.npz" in listed, "your own input" in dialog.sentence.text()) == (is_ticked, is_ticked)


def test_bundle_is_shown_before_it_is_saved_and_reduce_writes_a_model(qtbot, window, tmp_path):
    open_model(qtbot, window, case("custom_op"))
    trigger(window, "Bundle for a bug report")
    dialog = shown_dialog(qtbot, window, BundleDialog)
    listed = [dialog.files.topLevelItem(row).text(0) for row in range(dialog.files.topLevelItemCount())]
    dialog.accept()
    save_as(qtbot, window, tmp_path / "bug.zip")
    assert zipfile.ZipFile(tmp_path / "bug.zip").namelist() == listed
    assert "reduced.onnx" in listed

    trigger(window, "Reduce")
    shown_dialog(qtbot, window, ReduceDialog).accept()
    save_as(qtbot, window, tmp_path / "small.onnx")
    assert "Reduced to 1 of 3 nodes" in notices(window)
    assert (tmp_path / "small.onnx").exists()


def test_a_dropped_profile_adds_its_times_to_the_placement(qtbot, window, tmp_path):
    script = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.enable_profiling = True
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
session.run(None, {each.name: numpy.zeros(each.shape, "float32") for each in session.get_inputs()})
session.end_profiling()
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", script, case("ping_pong")], cwd=tmp_path, env=environment, check=True)
    placed = open_model(qtbot, window, case("ping_pong")).runs[0]
    window.open_files(list(tmp_path.glob("onnxruntime_profile*.json")))
    settle(qtbot, window)
    assert window.state.run.timing.kernels
    assert (window.state.run.key, window.state.run.summary) == (placed.key, placed.summary)


def test_sizes_and_a_pause_are_chosen_on_their_pages_and_memory_is_drawn(qtbot, window, tmp_path, monkeypatch):
    analyse = window.controller.analyse

    def briefly(title, workflow, *arguments, **options):
        return analyse(title, workflow, *arguments, **options, **({"seconds": 0.05} if title == "Running" else {}))

    def page(name):
        settle(qtbot, window)
        window.pages.open(name)
        return window.pages.content()

    monkeypatch.setattr(window.controller, "analyse", briefly)
    open_model(qtbot, window, write_model(tmp_path / "m.onnx", "g (float[n, m] x) => (float[n, m] y) { y = Neg(x) }"))
    trigger(window, "Run")
    latency = page("latency")
    latency.pause.setValue(2)
    latency.run_button.click()
    sizes = page("sizes")
    for lists, words in ((("2, x", "3"), "whole numbers"), (("2, 4", "1, 2, 3"), "equally long"), (("2, 8", "3"), "")):
        for editor, text in zip(sizes.editors.values(), lists, strict=True):
            editor.setText(text)
        sizes.run_button.click()
        assert words in sizes.hint.text()
    page("sizes")
    run = window.state.run
    assert (run.sizes, run.timing.paused.pause_ms, window.state.is_outdated) == ({"n": 2, "m": 3}, 2, False)
    assert [list(item.xData) for item in sizes.time_plot.listDataItems()] == [[2, 8], [2, 8]]
    memory = page("memory")
    assert memory.headline.text().startswith("Peak on the host") and not memory.plots["device"].isVisible()
    assert list(memory.plots["host"].listDataItems()[0].yData) == run.timing.memory.tracks[0].values
