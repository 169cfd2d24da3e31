"""The main job, through the real window and real job processes."""

import shutil

import pytest
from onnxscope.app.window.features.exporting import Saving
from onnxscope.app.window.features.provider_choice import ProviderChoice
from onnxscope.app.window.state import Selection
from onnxscope.report.verdict import verdict_for
from onnxscope.runtime.results import Failure
from onnxscope.widgets.details_panel import DetailsPanel
from onnxscope.widgets.dimension_editor import DimensionEditor
from onnxscope.widgets.findings_panel import FindingsPanel
from onnxscope.widgets.theme import theme
from onnxscope.workflows.exporting import export
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QApplication, QLabel
from support import case
from window_support import PATIENCE_MS, button, drop, notices, open_model, settle


def colours_on_screen(window):
    image = window.graph.view.canvas.grab().toImage()
    middle = range(image.width() // 3, image.width() * 2 // 3, 3)
    return {QColor(image.pixel(x, y)).name() for x in middle for y in range(0, image.height() * 2 // 3, 3)}


def fill(device, path):
    return theme().palette.swatch(device, path).fill


def details(window):
    return window.docks.panels["details"].findChild(DetailsPanel)


def follow(window, text):
    """Click the link in the details panel that reads `text`."""
    panel = details(window)
    panel.anchorClicked.emit(QUrl(panel.document().find(text).charFormat().anchorHref()))


@pytest.mark.provider("webgpu")
def test_a_dropped_model_is_coloured_and_explained(qtbot, window):
    window.controller.choose_provider("webgpu")
    assert drop(window, case("ping_pong"))
    settle(qtbot, window)
    assert {fill("gpu", "fast"), fill("cpu", "fallback")} <= colours_on_screen(window)
    assert "Softsign" in window.verdict.text
    assert window.settings.recent_files == [str(case("ping_pong"))]

    qtbot.mouseClick(window.findChild(FindingsPanel).cards[0], Qt.MouseButton.LeftButton)
    selected = window.graph.view.selected_nodes
    assert [window.state.graph.node[node].op_type for node in selected] == ["Softsign"] * 4
    assert "4 × CPU, fallback" in details(window).toPlainText()


@pytest.mark.provider("qnn")
def test_the_verdicts_button_pins_the_dimensions(qtbot, window):
    open_model(qtbot, window, case("dynamic_batch"), "qnn")
    assert window.verdict.text.startswith("Nothing runs on the NPU")
    assert fill("npu", "fast") not in colours_on_screen(window)
    button(window.verdict, "Choose sizes").click()
    editor = window.findChild(DimensionEditor)
    assert not window.state.request.dims and editor.origins["batch"].text() == "a guess"
    editor.apply_button.click()
    settle(qtbot, window)
    assert window.verdict.text.startswith("Everything runs on the NPU")
    assert fill("npu", "fast") in colours_on_screen(window)


def test_the_dimension_editor_sets_a_size_without_pinning_it(qtbot, window):
    [free] = open_model(qtbot, window, case("dynamic_batch")).model.dimensions
    next(action for action in window.findChildren(QAction) if action.text() == "&Dimensions…").trigger()
    editor = window.findChild(DimensionEditor)
    editor.sizes[free.name].setValue(5)
    editor.apply_button.click()
    settle(qtbot, window)
    graph = window.state.graph
    first_input = graph.tensors[graph.inputs[0]]
    assert (first_input.shape[0], first_input.run_shape[0]) == (free.name, 5)


def test_a_bad_file_is_explained_and_the_open_model_stays(qtbot, window, tmp_path):
    report = open_model(qtbot, window, case("clean_cnn"))
    (tmp_path / "page.onnx").write_text("<!DOCTYPE html><html></html>")
    drop(window, tmp_path / "page.onnx", on=details(window))
    settle(qtbot, window)
    assert "web page" in notices(window)
    assert window.state.report is report
    assert window.graph.view.graph is report.graph
    assert window.settings.recent_files == [str(case("clean_cnn"))]


def test_several_files_dropped_at_once(qtbot, window, tmp_path):
    window.controller.choose_provider("cpu")
    inputs, library = case("index_input").with_suffix(".npz"), tmp_path / "ops.dll"
    drop(
        window, case("external_data").with_suffix(".onnx.data"), inputs, case("index_input"), case("old_opset"), library
    )
    settle(qtbot, window)
    assert (window.state.path, window.state.request.inputs) == (case("index_input"), [str(inputs)])
    assert window.state.request.custom_op_libraries == [], "a library is loaded only when the user says so"
    assert button(window.notices, "Load")
    window.controller.tabs.step(1)
    assert (window.state.path, window.state.request.inputs) == (case("old_opset"), [])


def test_drops_that_cannot_be_opened_say_why(window):
    drop(window, case("index_input").with_suffix(".npz"))
    assert "Open a model first" in notices(window)
    drop(window, QUrl("https://example.invalid/model.onnx"))
    assert "downloads nothing" in notices(window)
    assert not window.runner.jobs


def test_a_file_that_changes_is_noticed_and_reloaded(qtbot, window, tmp_path):
    path = tmp_path / "modèle & co.ONNX"
    shutil.copy(case("clean_cnn"), path)
    open_model(qtbot, window, path)
    shutil.copy(case("ping_pong"), path)
    qtbot.waitUntil(lambda: "has changed" in notices(window), timeout=PATIENCE_MS)
    button(window.notices, "Reload").click()
    settle(qtbot, window)
    assert "Softsign" in {node.op_type for node in window.state.graph.nodes}
    assert "has changed" not in notices(window)


def test_a_saved_report_needs_no_model_and_runs_nothing_that_it_names(qtbot, window, tmp_path):
    report = inspect(Request(case("odd_names"), ["cpu", "cpu"]))
    report.runs[1].provider = "cpu@planted,backend_path=planted.dll"
    report.runs[1].settings.options["backend_path"] = "planted.dll"
    report.runs[1].log = "placed n0"
    export(report, tmp_path / "saved.json")
    drop(window, tmp_path / "saved.json")
    settle(qtbot, window)
    assert window.verdict.text == report.runs[0].verdict.text

    window.findChild(ProviderChoice).activated.emit(1)
    assert window.state.run.provider == report.runs[1].provider
    assert report.graph.label("n0").split()[0] in window.show_page("log").editor.toPlainText()
    assert not window.runner.jobs
    window.controller.close()
    assert "planted" not in repr(window.state.request) + repr(window.settings)


def test_names_from_the_model_stay_text(qtbot, window):
    report = inspect(Request(case("clean_cnn"), ["cpu"]))
    markup = '<img src="x"><b>&amp;'
    report.graph.nodes[0].name = report.runs[0].verdict.text = report.model.name = markup
    report.model.problems = [markup]
    window.state.reset(case("clean_cnn"), False, window.state.request)
    window.state.show(report)
    window.state.select(Selection(("n0",)))
    assert markup in details(window).toPlainText()
    rich = [label.text() for label in window.findChildren(QLabel) if label.textFormat() != Qt.TextFormat.PlainText]
    assert sum("&lt;img" in text for text in rich) == 2
    assert not any("<img" in text for text in rich)


def test_every_node_tensor_and_kernel_has_details(window):
    report = inspect(Request(case("loop_fallback"), ["cpu"]))
    window.state.reset(case("loop_fallback"), False, window.state.request)
    window.state.show(report)
    for node in report.graph.nodes:
        window.state.select(Selection((node.id,)))
        assert details(window).toPlainText().startswith(node.op_type)
    for tensor in report.graph.tensors.values():
        window.state.select(Selection(tensor=tensor.id))
        assert tensor.name in details(window).toPlainText()
    for kernel in report.runs[0].kernels:
        window.state.select(Selection(tuple(kernel.nodes), kernel=kernel.id))
        assert details(window).toPlainText().startswith(f"{kernel.op_type} kernel")


def test_the_layout_is_remembered(qtbot, window):
    window.docks.panels["details"].toggle.setChecked(False)
    window.close()
    again = type(window)()
    qtbot.addWidget(again)
    assert not again.docks.panels["details"].toggle.isChecked()
    again.docks.reset()
    assert again.docks.panels["details"].toggle.isChecked()


def test_no_two_actions_share_a_shortcut(window):
    keys = [action.shortcut().toString() for action in window.findChildren(QAction) if action.shortcut().toString()]
    assert len(keys) == len(set(keys)) > 15


def test_a_refused_change_can_be_undone(qtbot, window):
    report = open_model(qtbot, window, case("dynamic_batch"))
    window.controller.change_request(dims={"no_such_dimension": 1})
    settle(qtbot, window)
    assert "no_such_dimension" in notices(window)
    button(window.verdict, "Undo the change").click()
    assert (window.state.request.dims, window.verdict.text) == ({}, report.runs[0].verdict.text)
    assert not window.runner.jobs and not notices(window)


def test_missing_weights_offer_a_reload_and_no_bug_report(qtbot, window, tmp_path):
    model = tmp_path / "external_data.onnx"
    shutil.copy(case("external_data"), model)
    open_model(qtbot, window, model)
    assert window.verdict.level == "bad"
    assert not button(window.verdict, "Report this") and not button(window.verdict, "Try workarounds")
    shutil.copy(f"{case('external_data')}.data", tmp_path)
    button(window.verdict, "Reload").click()
    settle(qtbot, window)
    assert window.verdict.level == "good"


def test_an_npu_that_cannot_load_a_model_with_free_dimensions_offers_to_pin_them(qtbot, window):
    report = open_model(qtbot, window, case("dynamic_batch"))
    report.model.dimensions[0].source = "config"
    failed = window.state.run.model_copy(update={"device": "npu", "error": Failure("load", "No graph inputs.")})
    failed.verdict = verdict_for(failed, report.model)
    window.state.show(report.model_copy(update={"runs": [failed]}))
    button(window.verdict, "Pin to 1").click()
    assert list(window.state.request.dims.values()) == [1]


@pytest.mark.provider("webgpu")
def test_an_issue_is_about_the_provider_on_screen(qtbot, window):
    open_model(qtbot, window, case("ping_pong"), "webgpu")
    window.controller.choose_provider("cpu")
    settle(qtbot, window)
    Saving(window).copy_issue()
    settle(qtbot, window)
    title, _, body = QApplication.clipboard().text().partition("\n")
    assert title.endswith(" on CPU") and "Everything runs on the CPU" in body


def test_the_node_that_fails_is_marked_in_the_graph(qtbot, window):
    open_model(qtbot, window, case("custom_op"))
    assert window.graph.view.legend.lines == ["Failed  1"]
