"""The views, their side panels, the banner and the bars round them."""

import onnx
import pytest
from onnxscope.app.window.state import Selection
from onnxscope.diagram.palette import DARK, LIGHT, luminance
from onnxscope.model.reader import read_model
from onnxscope.report.document import Verdict
from onnxscope.report.storage import load_report
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.widgets.banner import Banner
from onnxscope.widgets.details_panel import DetailsPanel
from onnxscope.widgets.parts import Row, Section
from onnxscope.widgets.status import ProgressLine
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QApplication, QLabel
from support import case, write_model
from window_support import button, open_model, settle

SAVED = SAMPLES_FOLDER / "upscaler_540p.json"


@pytest.fixture
def report(window):
    window.resize(1280, 720)
    window.state.reset(SAVED, False, window.state.request)
    window.state.show(load_report(SAVED))
    return window.state.report


def press(window, keys):
    next(each for each in window.findChildren(QAction) if each.shortcut().toString() == keys).trigger()


def panels(window):
    return {name for name, dock in window.docks.panels.items() if dock.isVisible()}


def banners(window):
    return [each.text for each in window.notices.findChildren(Banner) if each.isVisible()]


def test_views_share_the_selection_and_have_only_the_panels_that_help(window, report):
    assert (window.view, panels(window)) == ("graph", {"findings", "details"})
    press(window, "Ctrl+4")
    assert (window.view, window.page, panels(window)) == ("performance", "timeline", set())
    table = window.show_page("kernels").table
    table.selectRow(next(row for row, group in enumerate(table.model().rows) if group.nodes))
    assert (window.page, panels(window)) == ("kernels", {"details"})
    press(window, "Ctrl+1")
    assert window.graph.view.selected_nodes == list(window.state.selection.nodes) != []
    press(window, "F7")
    press(window, "Ctrl+4")
    assert window.page == "kernels"
    window.reveal(Selection(("n0",)))
    assert (window.page, panels(window)) == ("graph", {"details"})


def test_a_passing_view_gives_the_room_back(window, report):
    window.add_page("passing", "Passing", QLabel)
    tabs = window.pages.view_tabs
    lasting = tabs.count()
    window.show_page("latency")
    window.show_page("passing")
    assert tabs.tabText(tabs.currentIndex()) == "Passing"
    button(tabs, "Close Passing").click()
    assert (window.page, tabs.count()) == ("latency", lasting)


def test_an_empty_view_offers_the_button_that_fills_it(qtbot, window, tmp_path):
    text = "g (float[4] x) => (float[4] y) { same = Identity(x) y = Tanh(same) }"
    open_model(qtbot, window, write_model(tmp_path / "plain.onnx", text))
    assert panels(window) == {"details"}
    for view, text in (("performance", "Run"), ("improve", "Fix"), ("passes", "Replay")):
        window.pages.open(view)
        assert window.pages.is_empty and button(window.pages.empty, text) and not panels(window)
    assert not window.runner.jobs
    button(window.pages.empty, "Replay").click()
    settle(qtbot, window)
    assert not window.pages.is_empty

    window.pages.open("performance")
    window.controller.tabs.show(window.state.version)
    assert window.view == "performance"


def test_notices_take_the_verdicts_place_one_at_a_time(window, report):
    verdict = window.state.run.verdict.text
    window.notify("An offer.", key="offer", waits=True)
    assert banners(window) == [verdict]
    window.notify("First.", key="first")
    window.notify("Second.", "bad", key="second")
    for text in ("Second.", "First."):
        assert banners(window) == [text]
        button(window.notices, "Dismiss").click()
    assert banners(window) == [verdict]
    button(window.notices, "1 notice").click()
    assert banners(window) == ["An offer."]


def test_the_fuller_account_is_a_click_away_but_a_caution_is_not(window, report):
    window.state.run.verdict = Verdict(text="Short.", detail="At length.", pin={"n": 1}, pin_caution="A guess.")
    window.refresh()

    def said():
        return " ".join(each.text() for each in window.verdict.findChildren(QLabel) if each.isVisible())

    assert "A guess." in said() and "At length." not in said()
    button(window.verdict, "More").click()
    assert "At length." in said()


def test_a_tip_does_not_hide_cancel(window):
    line = window.findChild(ProgressLine)
    line.show_progress("Running", None, 0)
    window.statusBar().showMessage("A tip")
    assert line.cancel_button.isVisible()


def test_the_narrowest_window_hides_no_button(window, report):
    window.resize(1, 600)
    QApplication.processEvents()
    toolbar = window.commands.toolbar
    assert all(toolbar.widgetForAction(each).isVisible() for each in toolbar.actions() if each.isVisible())


def test_a_long_name_is_not_broken_inside_a_word(qtbot):
    panel = DetailsPanel()
    qtbot.addWidget(panel)
    panel.resize(240, 400)
    panel.show()
    names = ("past_sequence_length=128", "the_length_of_the_encoders_output_sequence=1500")
    panel.show_details("Model", "", [Section("Sizes", [Row("Free", name) for name in names])])
    lines, block = [], panel.document().begin()
    while block.isValid():
        panel.document().documentLayout().blockBoundingRect(block)
        spans = map(block.layout().lineAt, range(block.layout().lineCount()))
        lines += [block.text()[each.textStart() :][: each.textLength()].strip("\u200b\u2028") for each in spans]
        block = block.next()
    assert names[0] in lines
    assert next(line for line in lines if line.startswith("the_")).endswith(("_", "="))


def test_the_description_is_shown_as_plain_text(qtbot, window, report, tmp_path):
    model = onnx.load(case("clean_cnn"))
    model.doc_string = "Finds <b>cats</b> with `--dim`."
    onnx.save(model, tmp_path / "described.onnx")
    report.model.description = read_model(tmp_path / "described.onnx").info.description
    window.refresh()
    assert model.doc_string in window.findChild(DetailsPanel).toPlainText()


@pytest.mark.parametrize("palette", [LIGHT, DARK])
def test_a_fallback_differs_from_an_error_in_hue_and_in_brightness(palette):
    fallback, error = palette.device("cpu"), palette.bad
    assert (QColor(fallback).hue() - QColor(error).hue()) % 360 > 40
    assert (luminance(fallback) + 0.05) / (luminance(error) + 0.05) > 1.5
