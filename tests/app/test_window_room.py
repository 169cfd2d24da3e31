"""The window on a small screen."""

from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.widgets.dialogs import choose_destination
from onnxscope.widgets.findings_panel import FindingsPanel
from window_support import settle


def test_a_low_window_keeps_its_views_readable(qtbot, window):
    window.resize(1280, 720)
    window.open_files([SAMPLES_FOLDER / "upscaler_540p.json"])
    settle(qtbot, window)

    table = window.show_page("kernels").table
    qtbot.waitUntil(table.isVisible)
    assert table.columnWidth(0) > table.fontMetrics().horizontalAdvance("/features/Conv")

    panel = window.show_page("timeline")
    qtbot.waitUntil(lambda: panel.plot.height() <= panel.plot.wanted_height)

    window.show_page("graph")
    findings = window.findChild(FindingsPanel)
    findings.show_run(window.state.report, window.state.run)
    qtbot.waitUntil(lambda: bool(findings.cards))
    assert all(card.isVisible() and card.height() >= card.heightForWidth(card.width()) for card in findings.cards)


def test_nothing_is_saved_among_the_samples(window):
    dialog = choose_destination(window, "Report", SAMPLES_FOLDER / "upscaler.json", print)
    assert not SAMPLES_FOLDER.samefile(dialog.directory().absolutePath())
    dialog.reject()


def test_a_tall_page_that_is_hidden_does_not_grow_the_window(qtbot, window):
    window.resize(1280, 720)
    window.open_files([SAMPLES_FOLDER / "upscaler_540p.json"])
    settle(qtbot, window)
    window.show_page("fix").setMinimumHeight(500)
    window.show_page("graph")
    window.show_page("timeline")
    qtbot.wait(50)
    assert window.height() == 720
