"""The window on a small screen."""

from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.widgets.dialogs import choose_destination
from onnxscope.widgets.findings_panel import FindingsPanel
from PySide6.QtCore import QPoint, Qt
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


def test_tabs_that_do_not_fit_take_a_second_row(qtbot, window):
    window.open_files([SAMPLES_FOLDER / "upscaler_540p.json"])
    settle(qtbot, window)
    window.show_page("timeline")
    bars = window.pages.view_tabs, window.pages.page_tabs
    needed = sum(bar.sizeHint().width() for bar in bars)

    def is_below():
        return bars[1].mapTo(window, QPoint()).y() >= bars[0].mapTo(window, bars[0].rect().bottomLeft()).y()

    window.resize(needed + 200, 720)
    qtbot.waitUntil(lambda: not is_below())
    window.resize(needed, 720)
    qtbot.waitUntil(lambda: is_below() and all(bar.width() >= bar.sizeHint().width() for bar in bars))


def test_tab_goes_through_the_window_as_it_is_read_and_leaves_a_table(qtbot, window):
    window.resize(1280, 720)
    window.open_files([SAMPLES_FOLDER / "upscaler_540p.json"])
    settle(qtbot, window)
    panel, pages = window.show_page("kernels"), window.pages
    qtbot.waitUntil(lambda: panel.table.isVisible() and panel.filter.x() < panel.grouping.x())
    pages.view_tabs.setFocus()
    stops = []
    for _ in range(15):
        qtbot.keyClick(window.focusWidget(), Qt.Key.Key_Tab)
        stops.append(window.focusWidget())
    wanted = [pages.page_tabs, panel.filter, panel.grouping, panel.table, pages.view_tabs]
    assert [each for each in stops if each in wanted][:5] == wanted
