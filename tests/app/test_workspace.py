"""Documents, versions and results in the real window: tabs, reloading, undo, and coming back after a restart."""

import shutil

import onnx
from faulty_models import BAKED, save
from onnxscope.app.commands._options import make_request
from onnxscope.app.jobs import tasks
from onnxscope.app.window.main_window import MainWindow
from onnxscope.app.window.startup import Startup
from onnxscope.runtime.results import ProviderStatus
from onnxscope.widgets.changes_view import ChangesView
from onnxscope.widgets.dialogs import Question
from onnxscope.widgets.document_bar import DocumentBar
from onnxscope.widgets.versions_panel import VersionsPanel
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit
from support import case
from window_support import PATIENCE_MS, button, drop, notices, open_model, settle

CTRL = Qt.KeyboardModifier.ControlModifier


def action(window, start):
    return next(each for each in window.findChildren(QAction) if each.text().replace("&", "").startswith(start))


def sidebar(window):
    QApplication.processEvents()
    return window.findChild(VersionsPanel)


def titles(window):
    return [line.title for line in sidebar(window).lines]


def click(qtbot, window, title, modifier=Qt.KeyboardModifier.NoModifier):
    lines = sidebar(window).list
    place = lines.visualItemRect(lines.item(titles(window).index(title))).center()
    qtbot.mouseClick(lines.viewport(), Qt.MouseButton.LeftButton, modifier, place)
    settle(qtbot, window)


def tab_titles(window):
    bar = window.findChild(DocumentBar).tabs
    return [bar.tabText(place) for place in range(bar.count())]


def operators(window):
    return {node.op_type for node in window.state.graph.nodes}


def test_open_pin_fix_compare_quit_and_all_is_there(qtbot, window, restart, tmp_path):
    model = shutil.copy(case("dynamic_batch"), tmp_path / "model.onnx")
    open_model(qtbot, window, model)
    assert not sidebar(window).isVisible()
    window.controller.change_request(dims={"batch": 2})
    settle(qtbot, window)
    action(window, "Fix").trigger()
    settle(qtbot, window)
    assert sidebar(window).isVisible()
    button(sidebar(window), "Compare with the original").click()
    settle(qtbot, window)
    listed, fix = ["As opened", "CPU", "batch = 2 · CPU", "Fixed", "Comparison"], window.state.report.fix
    [compared] = window.state.document.comparisons
    assert titles(window) == listed

    window = restart(window)
    assert (tab_titles(window), titles(window)) == (["model.onnx"], listed)
    assert (window.state.request.dims, window.state.report.fix) == ({"batch": 2}, fix)
    assert window.state.is_answered and not window.runner.jobs
    [comparison] = window.state.document.comparisons
    assert comparison.report is None, "what is not on screen is not read"
    click(qtbot, window, "Comparison")
    assert (window.page, comparison.report.comparison) == ("compare", compared.report.comparison)

    window.show_page("fix")
    button(window, "Save as").click()
    dialog = window.findChild(QFileDialog)
    dialog.fileSelected.emit(str(tmp_path / "fixed.onnx"))
    dialog.reject()
    settle(qtbot, window)
    assert onnx.load(tmp_path / "fixed.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == 2
    assert not window.state.document.has_unsaved_work
    click(qtbot, window, "Fixed")
    assert window.state.is_answered and window.state.report.model.dimensions == []


def test_a_job_delivers_to_its_own_tab(qtbot, window, tmp_path):
    window.controller.choose_provider("dml-predicted")
    drop(window, save(tmp_path, BAKED["reshape"]), case("old_opset"))
    settle(qtbot, window)
    first, heard = window.state.document, []
    assert tab_titles(window) == [first.name, "old_opset.onnx"]
    action(window, "Fix").trigger()
    window.controller.analyse("Replaying", tasks.passes).succeeded.connect(
        lambda _: heard.append(window.state.document)
    )

    action(window, "Close").trigger()
    question = window.findChild(Question)
    assert "“Fixing” has not finished" in question.sentence.text()
    question.reject()

    action(window, "Next document").trigger()
    settle(qtbot, window)
    assert window.state.report.model.name == "old_opset.onnx" and window.state.is_answered
    assert (window.state.report.fix, window.state.run.passes, heard) == (None, None, [])
    assert [len(each.versions) for each in window.controller.tabs.documents] == [2, 1]

    window.findChild(DocumentBar).tabs.setCurrentIndex(0)
    assert window.state.run.pass_analysis and heard == [first]
    assert [step.id for step in window.state.report.fix.steps] == ["free-sizes"]

    action(window, "Close").trigger()
    assert (tab_titles(window), window.state.path) == (["old_opset.onnx"], case("old_opset"))
    action(window, f"Undo closing {first.name}").trigger()
    assert window.state.document is first and window.state.report.fix and not window.runner.jobs


def test_a_reexport_is_a_new_version_and_the_earlier_one_still_runs(qtbot, window, tmp_path):
    shutil.copy(case("external_data"), tmp_path)
    weights = shutil.copy(f"{case('external_data')}.data", tmp_path)
    before = open_model(qtbot, window, path := tmp_path / "external_data.onnx")
    model = onnx.load(path)
    last = model.graph.node[-1]
    model.graph.node.append(onnx.helper.make_node("Softsign", ["inner"], [last.output[0]], name="added"))
    last.output[0] = "inner"
    onnx.save(model, path)
    open(weights, "wb").close()

    qtbot.waitUntil(lambda: "has changed" in notices(window), timeout=PATIENCE_MS)
    button(window.notices, "Reload").click()
    settle(qtbot, window)
    assert "1 node added" in notices(window)
    button(window.notices, "Show changes").click()
    settle(qtbot, window)
    [row] = window.findChild(ChangesView).model.rows
    assert (row.kind, row.name, row.text) == ("added", "added", "Runs on the CPU")

    click(qtbot, window, "As opened")
    assert window.state.report is before
    window.controller.analyse("Checking", tasks.check_outputs)
    settle(qtbot, window)
    assert window.state.run.accuracy and "Softsign" not in operators(window)
    assert titles(window) == ["As opened", "CPU", "Re-exported", "CPU"]

    action(window, "Reload").trigger()
    window.state.document.versions[0].copy.unlink()
    click(qtbot, window, "As opened")
    assert "cannot be run" in notices(window) and sidebar(window).lines[0].warning == "file gone"
    assert window.state.run.accuracy and not action(window, "Fix").isEnabled()


def test_a_reload_lists_the_weights_that_differ_only_in_value(qtbot, window, tmp_path):
    open_model(qtbot, window, path := shutil.copy(case("clean_cnn"), tmp_path / "model.onnx"))
    model = onnx.load(path)
    weight = max(model.graph.initializer, key=lambda each: each.ByteSize())
    values = onnx.numpy_helper.to_array(weight).copy()
    values.flat[-1] += 1
    weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    onnx.save(model, path, save_as_external_data=True, location="moved.bin", size_threshold=0)

    window.controller.reload()
    settle(qtbot, window)
    assert notices(window).endswith(": 1 node changed.")
    button(window.notices, "Show changes").click()
    settle(qtbot, window)
    assert [row.text for row in window.findChild(ChangesView).model.rows] == [f"{weight.name} has other values"]


def test_a_reload_that_fails_or_finds_nothing_new_adds_no_version(qtbot, window, tmp_path):
    report = open_model(qtbot, window, path := shutil.copy(case("clean_cnn"), tmp_path / "model.onnx"))
    for content in (b"", case("clean_cnn").read_bytes()):
        path.write_bytes(content)
        window.controller.reload()
        settle(qtbot, window)
        assert ("is empty" in notices(window)) == (not content)
        assert window.state.report is report and len(window.state.document.versions) == 1
    assert not window.controller.is_file_changed


def test_undo_finds_earlier_results_and_leaves_text_fields_alone(qtbot, window, tmp_path):
    open_model(qtbot, window, case("dynamic_batch"))
    window.controller.analyse("Checking", tasks.check_outputs)
    window.controller.change_request(dims={"batch": 3})
    settle(qtbot, window)
    assert window.state.run.accuracy is None and action(window, "Undo pinning batch").isEnabled()

    field = QLineEdit(window)
    field.show()
    window.activateWindow()
    field.setFocus()
    qtbot.waitUntil(field.hasFocus)
    qtbot.keyClicks(field, "conv")
    qtbot.keyClick(field, Qt.Key.Key_Z, CTRL)
    assert (field.text(), window.state.request.dims) == ("", {"batch": 3})
    field.hide()

    qtbot.keyClick(window, Qt.Key.Key_Z, CTRL)
    assert window.state.request.dims == {} and window.state.run.accuracy and not window.runner.jobs
    qtbot.keyClick(window, Qt.Key.Key_Z, CTRL | Qt.KeyboardModifier.ShiftModifier)
    assert window.state.run.sizes == {"batch": 3} and not window.runner.jobs

    action(window, "Versions").trigger()
    click(qtbot, window, "CPU")
    assert window.state.request.dims == {}
    click(qtbot, window, "batch = 3 · CPU", CTRL)
    button(sidebar(window), "Compare").click()
    settle(qtbot, window)
    assert [run.sizes["batch"] for run in window.state.document.comparisons[0].report.runs] == [1, 3]


def test_versions_and_results_are_added_renamed_saved_and_removed(qtbot, window, tmp_path):
    open_model(qtbot, window, case("clean_cnn"))
    action(window, "Add a file as a version").trigger()
    dialog = window.findChild(QFileDialog)
    dialog.filesSelected.emit([str(case("ping_pong"))])
    dialog.reject()
    settle(qtbot, window)
    assert "Softsign" in operators(window) and tab_titles(window) == ["clean_cnn.onnx"]

    click(qtbot, window, "ping_pong.onnx")
    sidebar(window).start_renaming()
    editor = sidebar(window).findChild(QLineEdit)
    editor.setText("From the other tool")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: "From the other tool" in titles(window))
    qtbot.keyClick(sidebar(window).list, Qt.Key.Key_Delete)
    assert titles(window) == ["As opened", "CPU"] and "Softsign" not in operators(window)
    action(window, "Undo removing From the other tool").trigger()
    assert "Softsign" in operators(window) and not window.runner.jobs

    window.versions.save_as(window.state.version, case("clean_cnn"))
    settle(qtbot, window)
    assert "would overwrite" in notices(window)


def test_a_reexport_with_fixed_sizes_lets_go_of_its_pins_and_keeps_the_view(qtbot, window, tmp_path):
    open_model(qtbot, window, path := shutil.copy(case("dynamic_batch"), tmp_path / "model.onnx"), dims={"batch": 2})
    window.show_page("fix")
    shutil.copy(case("clean_cnn"), path)
    window.controller.reload()
    settle(qtbot, window)
    assert window.state.is_answered and window.page == "fix"
    assert [version.request.dims for version in window.state.document.versions] == [{"batch": 2}, {}]
    assert notices(window).startswith("Since `As opened`")


def test_a_file_named_with_no_flags_has_its_stored_choices_beside_the_other_tabs(qtbot, window):
    open_model(qtbot, window, path := case("dynamic_batch"), dims={"batch": 2})
    window.controller.add_tab(case("clean_cnn"))
    window.close()
    qtbot.addWidget(again := MainWindow())
    again.devices.statuses = [ProviderStatus("cpu", "CPU", "cpu", True)]
    Startup(again, path, make_request(path), None, "graph", False)
    qtbot.waitUntil(lambda: again.state.is_answered and len(tab_titles(again)) == 2, timeout=PATIENCE_MS)
    assert (again.state.path, again.state.run.sizes) == (path, {"batch": 2})
    again.close()
