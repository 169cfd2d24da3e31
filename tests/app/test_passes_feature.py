import json

import pytest
from onnxscope.app.window.state import Selection
from onnxscope.report.storage import report_json
from onnxscope.widgets.passes.scrubber import Scrubber
from onnxscope.widgets.passes.steps import StepsView
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QMenu
from support import case, run_cli, write_model
from window_support import button, notices, open_model, settle

GELU = """g (float[4, 8] x) => (float[4, 8] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
    ["<b>no-op</b>"] i = Identity(x)
    t = Tanh(i)
    a = Div(t, root)
    b = Erf(a)
    c = Add(b, one)
    d = Mul(t, c)
    y = Mul(d, half) }"""


@pytest.fixture
def gelu(tmp_path):
    return write_model(tmp_path / "gelu.onnx", GELU)


def open_passes(qtbot, window):
    window.hooks.views["passes"]()
    settle(qtbot, window)
    return window.findChild(Scrubber)


def shown(window):
    return [node.op_type for node in window.findChild(StepsView).view.graph.nodes]


def lineage(window):
    sections = [each for hook in window.hooks.details for each in hook(window.state.selection)]
    return [row for each in sections if each.title == "Lineage" for row in each.rows]


def test_scrubbing_lineage_and_a_saved_report(qtbot, window, gelu, tmp_path):
    open_model(qtbot, window, gelu)
    scrubber, view = open_passes(qtbot, window), window.findChild(StepsView).view
    assert shown(window) == ["Tanh", "Gelu"] and scrubber.title.text() == "GeluFusionL2"

    view.nodes_selected.emit([view.graph.nodes[1].id])
    assert window.state.selection.nodes == ("n2", "n3", "n4", "n5", "n6") and window.state.selection.kernel
    qtbot.keyClick(scrubber.track, Qt.Key.Key_Left)
    assert len(shown(window)) == 6 and view.selected_nodes == ["n2", "n3", "n4", "n5", "n6"]
    qtbot.mouseClick(scrubber.track, Qt.MouseButton.LeftButton, pos=scrubber.track.cell(0).center().toPoint())
    assert view.graph is window.state.graph

    window.state.select(Selection(("n0",)))
    [row] = lineage(window)
    assert (row.text, row.note) == ("Level1_RuleBasedTransformer", "Removed")
    row.link()
    assert scrubber.title.text() == row.text and scrubber.before.isChecked() and view.selected_nodes == ["n0"]

    saved = tmp_path / "report.json"
    saved.write_text(report_json(window.state.report), encoding="utf-8")
    gelu.unlink()
    open_model(qtbot, window, saved)
    assert not scrubber.isVisible()
    open_passes(qtbot, window)
    assert shown(window) == ["Tanh", "Gelu"] and not button(scrubber, "Switch off").isEnabled()
    assert window.graph.view.graph is window.state.graph


def test_switching_a_pass_off_is_summarised_and_can_be_copied(qtbot, window, gelu):
    open_model(qtbot, window, gelu)
    button(open_passes(qtbot, window), "Switch off").click()
    qtbot.waitUntil(lambda: len(shown(window)) == 6 and bool(window.state.run.pass_analysis), timeout=120_000)
    assert "With `GeluFusionL2` off: kernels 2 → 6. No longer fused: Gelu, now Div, Erf, Add and 2 Mul." in notices(
        window
    )
    button(window.notices, "Copy as code…").click()
    menu = next(each for each in window.findChildren(QMenu) if each.isVisible())
    copied = {}
    for action in (each for each in menu.actions() if each.text()):
        action.trigger()
        copied[action.text()] = QApplication.clipboard().text()
    menu.close()
    assert list(copied) == ["Python", "C#", "C++"]
    assert "disabled_optimizers=['GeluFusionL2']" in copied["Python"]
    assert all('disable_specified_optimizers", "GeluFusionL2")' in copied[each] for each in ("C#", "C++"))

    track = window.findChild(Scrubber).track
    assert [(row.name, row.stage) for row in track.rows[-1:]] == [("GeluFusionL2", None)]
    qtbot.mouseClick(track, Qt.MouseButton.LeftButton, pos=track.cell(len(track.rows) - 1).center().toPoint())
    qtbot.waitUntil(lambda: track.rows[-1].stage is not None and not window.runner.jobs, timeout=120_000)
    assert "kernels 6 → 2. Fused: Div, Erf, Add and 2 Mul, into Gelu." in notices(window)


@pytest.mark.provider("webgpu")
def test_islands_can_be_forced_onto_the_cpu(qtbot, window):
    open_model(qtbot, window, case("ping_pong"), "webgpu")
    page = window.show_page("partitions")
    settle(qtbot, window)
    qtbot.waitUntil(lambda: button(page, "Try it") is not None, timeout=120_000)
    assert len(page.view.graph.nodes) == 9
    button(page, "Try it").click()
    qtbot.waitUntil(lambda: "forced onto the CPU" in notices(window), timeout=120_000)
    assert {node.device for node in window.state.run.nodes} == {"cpu"}


def test_the_command_prints_steps_and_python(gelu, tmp_path):
    done = run_cli("passes", gelu, "-p", "cpu", "--python", "-o", tmp_path / "r.json")
    assert done.returncode == 0 and "→ Gelu" in done.stdout and "ort.InferenceSession(" in done.stdout
    steps = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))["runs"][0]["passes"]
    assert (steps[0]["nodes_before"], steps[-1]["name"], steps[-1]["nodes_after"]) == (7, "GeluFusionL2", 2)
    refused = run_cli("passes", gelu, "-p", "cpu", "--profile", tmp_path / "r.json")
    assert refused.returncode == 2 and "has no times" in refused.stderr
