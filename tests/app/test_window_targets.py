"""The Targets page, and the buttons that lead from it."""

import pytest
from onnxscope.app.settings import Settings
from onnxscope.runtime.results import NO_RUNTIME, ProviderStatus
from onnxscope.widgets.parts import AdviceTerms, in_window_terms
from onnxscope.workflows import api
from PySide6.QtWidgets import QCheckBox
from support import case
from window_support import button, choose, open_model, settle

MACHINE = [
    ProviderStatus("webgpu", "WebGPU", "gpu", True, "emulated"),
    ProviderStatus("dml-predicted", "DirectML (predicted)", "gpu", True, "predicted"),
    ProviderStatus("cuda", "NVIDIA CUDA", "gpu", False, reason=NO_RUNTIME, recipe="cuda"),
    ProviderStatus("cpu", "CPU", "cpu", True, "hardware"),
]


def shown(view):
    return {row.provider: row.worst for row in view.rows}


@pytest.mark.provider("webgpu")
def test_targets_are_asked_chosen_opened_and_fixed(qtbot, window):
    window.devices.show((MACHINE, "webgpu"))
    open_model(qtbot, window, case("dynamic_batch"), "dml-predicted")
    view = window.show_page("targets")
    qtbot.waitUntil(lambda: shown(view).get("webgpu") == "None", timeout=120_000)
    settle(qtbot, window)
    assert shown(view) == {"webgpu": "None", "dml-predicted": "Free dimensions: batch (slow path)"}

    wanted = []
    window.hooks.get_provider = wanted.append
    button(view, "Install NVIDIA CUDA").click()
    assert wanted == [MACHINE[2]]

    view.menu.aboutToShow.emit()
    next(box for box in view.menu.findChildren(QCheckBox) if "CUDA" in box.text()).click()
    assert shown(view)["cuda"] == "Not available here"
    assert Settings.load().value("targets.chosen", []) == ["webgpu", "dml-predicted", "cuda"]

    view.table.clicked.emit(view.table.model().index(0, 0))
    assert (window.page, window.state.run.provider) == ("graph", "webgpu")
    window.show_page("targets")
    view.causes.clicked.emit(view.causes.model().index(0, 0))
    assert window.state.run.provider == "dml-predicted"
    assert list(window.state.selection.nodes) == window.state.run.causes[0].nodes
    window.show_page("targets").causes.selectRow(0)
    choose(view.causes.viewport(), "Show in the graph")
    assert window.page == "graph"

    window.show_page("targets")
    button(view, "Fix for all").click()
    settle(qtbot, window)
    assert [each.after.provider for each in window.state.report.fix.targets] == ["webgpu", "dml-predicted"]
    assert button(window.show_page("fix").banner, "Choose sizes").property("primary")


@pytest.mark.parametrize(
    ("advice", "in_window"),
    [
        ("`-p dml-predicted` predicts it.", "The provider `dml-predicted` predicts it."),
        ("`onnxscope providers` says what it needs.", "Model › Providers says what it needs."),
        ("Add `--option a.b=burst`, or not.", "Add a.b=burst under Model › Provider options, or not."),
        ("Load it with --option a=0.", "Load it with a=0 under Model › Provider options."),
        ("Give them with --dim or --inputs.", "Give them under Model › Dimensions or Input files."),
    ],
)
def test_advice_names_what_the_window_has(monkeypatch, advice, in_window):
    monkeypatch.setattr(AdviceTerms, "names_buttons", True)
    assert in_window_terms(advice) == in_window


def test_a_saved_report_shows_its_own_targets_and_advises_no_disabled_button(qtbot, window, tmp_path):
    advice = "Convert the model: `onnxscope fix` tries that."
    api.export(api.inspect(api.Request(case("clean_cnn"), ["cpu", "dml-predicted"])), tmp_path / "saved.json")
    assert "`Fix`" in in_window_terms(advice)
    window.controller.open(tmp_path / "saved.json")
    settle(qtbot, window)
    view = window.show_page("targets")
    assert list(shown(view)) == ["cpu", "dml-predicted"]
    assert button(view, "Fix for all") is None
    assert in_window_terms(advice) == advice
    view.table.activated.emit(view.table.model().index(1, 0))
    assert window.state.run.provider == "dml-predicted"
