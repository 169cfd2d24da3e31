"""Tune and Quantize in the window, on tiny models."""

import os

import numpy as np
import pytest
from model_support import parse, saved
from onnxscope.app.window.advice import advised_commands
from onnxscope.app.window.state import Selection
from onnxscope.compiler.tuning.results import Choice, Tuning
from onnxscope.model.inputs.recipe import ImageRecipe
from onnxscope.report.storage import report_json
from onnxscope.runtime.providers.base import THREADS
from onnxscope.widgets.improve.controls import ImageEditor
from onnxscope.widgets.improve.trade_off import TradeOff
from onnxscope.widgets.parts import in_window_terms
from onnxscope.widgets.section_table import SectionTable
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QPushButton
from window_support import button, drop, notices, open_model, settle

LAYERS = """g (float[batch, 32] x) => (y) {
    [first] a = MatMul(x, w1)  [bend] b = Relu(a)  [touchy] c = MatMul(b, w2)  [last] y = MatMul(c, w3)
}"""


@pytest.fixture
def layers(tmp_path):
    """One row of the weights of `touchy` is huge and meets only zeros, so rounding wipes out the others."""
    random = np.random.default_rng(0)
    w1, w2, w3 = random.normal(size=(3, 32, 32)).astype(np.float32)
    w1[:, 0], w2[0] = 0, 150
    (tmp_path / "samples").mkdir()
    for number in range(12):
        np.save(tmp_path / "samples" / f"{number}.npy", random.normal(size=(4, 32)).astype(np.float32))
    return saved(tmp_path, parse(LAYERS, w1=w1, w2=w2, w3=w3))


def choose_file(window, path):
    dialog = next(each for each in window.findChildren(QFileDialog) if each.isVisible())
    dialog.fileSelected.emit(str(path))
    dialog.filesSelected.emit([str(path)])
    dialog.reject()


def press(qtbot, window, parent, text):
    button(parent, text).click()
    settle(qtbot, window)


def version_names(window):
    return [each.name for each in window.state.document.versions]


def promoted(window):
    return [*map(window.state.graph.label, window.state.report.quantization.promoted)]


def enabled_buttons(view):
    return {each.text() for each in view.findChildren(QPushButton) if each.isVisibleTo(view) and each.isEnabled()}


def test_quantize_demote_restart_compare_and_measure(qtbot, window, restart, layers, tmp_path):
    open_model(qtbot, window, layers, "dml-predicted")
    view = window.show_page("quantize")
    view.controls.forms.setCurrentText("w8a8")
    drop(window, tmp_path / "samples")
    assert view.controls.samples.folder == tmp_path / "samples" and not window.runner.jobs
    press(qtbot, window, view, "Quantize")
    outcome = window.state.report.quantization
    assert (view.banner.text, outcome.is_acceptable, view.caution.isVisible()) == (outcome.text, True, False)
    assert promoted(window) == ["touchy"] and version_names(window) == ["As opened", "Quantized"]
    assert view.findChild(TradeOff).points == outcome.tried

    view.tabs.setCurrentIndex(1)
    view.layers.selectRow(0)
    assert window.state.selection.nodes == tuple(outcome.promoted) == tuple(view.graph.selected_nodes)
    assert "Promote" not in enabled_buttons(view)
    press(qtbot, window, view, "Demote")
    assert "touchy" not in promoted(window) and view.banner.level == "bad"
    assert view.tabs.currentIndex() == 0 and window.state.report.quantization.obstacles
    assert button(view, "Save anyway") and version_names(window) == ["As opened", "Quantized"]

    window.graph.extend_menu(menu := QMenu(), window.state.selection)
    next(each for each in menu.actions() if each.text() == "Promote").trigger()
    settle(qtbot, window)
    assert "touchy" in promoted(window) and version_names(window) == ["As opened", "Quantized"]

    window = restart(window)
    view = window.show_page("quantize")
    assert (view.controls.samples.folder, view.controls.forms.currentData()) == (tmp_path / "samples", "w8a8")
    assert button(view, "Reset layers")
    view.parts.setCurrentIndex(1)
    assert {row[0] for row in view.layers.rows.table.rows} == {"touchy", "first", "last"}
    heat = window.graph.colour_modes["sensitivity weights"].heat(window.state.run).values
    assert window.state.graph.label(max(heat, key=heat.get)) == "touchy"
    press(qtbot, window, view.banner, "Compare")
    compared = window.state.document.comparisons[0].report.comparison.entries[1]
    assert compared.label.startswith("model.quantized") and compared.against_first.samples == 12

    report = window.state.report
    window.controller.tabs.show(window.state.document.versions[1])
    settle(qtbot, window)
    button(window.show_page("quantize"), "Choose the float original").click()
    choose_file(window, layers)
    settle(qtbot, window)
    assert view.banner.text.startswith(f"Its error against `{layers.name}`") and view.layers.rows.table.rows

    (tmp_path / "report.json").write_text(report_json(report))
    window.controller.open(tmp_path / "report.json")
    settle(qtbot, window)
    window.state.select(Selection(tuple(report.quantization.promoted)))
    view.tabs.setCurrentIndex(1)
    assert (window.page, view.banner.text, enabled_buttons(view)) == ("quantize", report.quantization.text, set())


def test_a_cancel_no_samples_and_a_failed_try_are_each_explained(qtbot, window, layers, tmp_path):
    open_model(qtbot, window, layers, "dml-predicted", run_dims={"batch": 2})
    view = window.show_page("quantize")
    view.controls.forms.setCurrentText("w8a8")
    button(view, "Quantize").click()
    press(qtbot, window, view.banner, "Cancel")
    assert version_names(window) == ["As opened"] and not window.notices.banners

    press(qtbot, window, view.empty, "Try again")
    outcome = window.state.report.quantization
    assert view.caution.isVisible() and "generated" in view.caution.text

    view.controls.samples.set_folder(tmp_path / "missing")
    press(qtbot, window, view, "Quantize again")
    assert "missing" in notices(window) and view.banner.text == outcome.text and button(view, "Save")


def test_advice_leads_to_the_controls_and_images_are_described(qtbot, window, layers):
    open_model(qtbot, window, layers)
    view = window.show_page("quantize")
    [offer] = advised_commands(window, "Use `onnxscope quantize --to w8a16`, or `onnxscope split`.")
    offer.run()
    assert view.controls.forms.currentData() == "w8a16"
    assert [each.text for each in advised_commands(window, "Cut with `onnxscope split`.", ["n1"])] == ["Split here…"]
    advised_commands(window, "`onnxscope tune --max-error 0.01` tries float16.")[0].run()
    assert (window.page, window.pages.content().controls.max_error) == ("tune", 0.01)
    assert in_window_terms("Try --to w8a16, or raise --max-error.") == "Try the form w8a16, or raise the error allowed."

    button(window.show_page("quantize"), "Images").click()
    editor = window.findChild(ImageEditor)
    qtbot.keyClicks(editor.mean, "0.5, x")
    assert not editor.apply_button.isEnabled()
    qtbot.keyClicks(editor.mean, "0.4,0.3")
    qtbot.keyClicks(editor.size_line, "224")
    editor.apply_button.click()
    assert view.controls.images == ImageRecipe((0.5, 0.4, 0.3), resize=(224,))


def test_tuning_without_hardware_claims_nothing_and_hands_over_code(qtbot, window, layers, tmp_path):
    open_model(qtbot, window, layers, "dml-predicted", dims={"batch": 4})
    view = window.show_page("tune")
    press(qtbot, window, view, "Tune")
    tuning = window.state.report.tuning
    assert view.banner.text == tuning.text and tuning.after_ms is None and "claimed" in tuning.text
    assert version_names(window) == ["As opened", "Tuned"] and not button(view, "Run it")
    assert window.state.document.versions[1].request.dims == {}

    view.code.languages.setCurrentIndex(1)
    button(view.code, "Copy").click()
    assert QApplication.clipboard().text() == tuning.code["csharp"]
    for path in (layers, tmp_path / "Model.cs"):
        button(view.code, "Save code").click()
        choose_file(window, path)
        settle(qtbot, window)
    assert path.read_text() == tuning.code["csharp"] and "would overwrite the original" in notices(window)


@pytest.mark.skipif(os.cpu_count() < 2, reason="There is no other number of threads to choose.")
def test_a_picked_choice_becomes_a_version_that_runs_with_its_settings(qtbot, window, layers):
    open_model(qtbot, window, layers)
    step, plain, windows_ml = f"option:{THREADS}", {"python": "plain"}, {"python": "from the catalog"}
    choices = [Choice([], 1.0, is_chosen=True), Choice([step], 2.0, keep=[step])]
    tuning = Tuning("Found before.", "cpu", choices=choices, code=plain, windows_ml_code=windows_ml)
    window.controller.amend(window.state.version, window.state.result, tuning=tuning)
    view = window.show_page("tune")
    view.code.runtime.setCurrentText("Windows ML")
    assert view.code.editor.toPlainText() == "from the catalog" and "Use this one" not in enabled_buttons(view)

    view.findChild(SectionTable).selectRow(1)
    press(qtbot, window, view, "Use this one")
    tuning = window.state.report.tuning
    assert [each.id for each in tuning.steps] == [step] and not button(view.banner, "Save as")
    press(qtbot, window, view.banner, "Run it")
    assert (window.state.version.name, window.view) == ("Tuned", "performance")
    assert window.state.run.timing and window.state.run.settings.options[THREADS] == tuning.settings.options[THREADS]
