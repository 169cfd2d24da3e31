"""Driving the real window in tests. The `window` fixture is offered to all of `tests/app`."""

import warnings

import pytest
from onnxscope.workflows.request import Request
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu

PATIENCE_MS = 120_000


@pytest.fixture
def window(qtbot, home):
    from onnxscope.app.window.main_window import MainWindow

    made = MainWindow()
    qtbot.addWidget(made)
    made.show()
    # Qt goes on holding the modifiers of an earlier test's last key, which would change how rows are selected.
    qtbot.keyClick(made, Qt.Key.Key_F24)
    yield made
    made.close()


def settle(qtbot, window):
    """Wait until every job has ended and the graph is painted."""
    from onnxscope.widgets.graph.view import GraphView

    def is_painted():
        return not any(view.isVisible() and view.is_busy for view in window.findChildren(GraphView))

    keeper = window.controller.keeper
    qtbot.waitUntil(lambda: not (window.runner.jobs or keeper.is_busy) and is_painted(), timeout=PATIENCE_MS)


def open_model(qtbot, window, path, *providers, **fields):
    window.controller.open(path, Request(path, list(providers or ["cpu"]), **fields))
    settle(qtbot, window)
    return window.state.report


def drop(window, *paths, on=None):
    """Send the events that the system sends for a drop from a file manager."""
    data = QMimeData()
    data.setUrls([path if isinstance(path, QUrl) else QUrl.fromLocalFile(str(path)) for path in paths])
    what = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    place = window.rect().center() if on is None else on.mapTo(window, on.rect().center())
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Qt 6.8 has only this constructor.
        enter = QDragEnterEvent(place, *what)
    for event in (enter, QDropEvent(place, *what)):
        QApplication.sendEvent(window.windowHandle(), event)
    return event.isAccepted()


def button(parent, text):
    """The visible button whose text begins with `text`, or None."""
    QApplication.processEvents()  # Qt shows new widgets on the next turn.
    buttons = parent.findChildren(QAbstractButton)
    return next((each for each in buttons if each.isVisibleTo(parent) and each.text().startswith(text)), None)


def notices(window):
    return " ".join(banner.text for banner in window.notices.banners.values())


def choose(widget, text):
    QApplication.sendEvent(widget, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, QPoint(5, 5), QPoint(5, 5)))
    menu = QApplication.activePopupWidget()
    assert isinstance(menu, QMenu)
    next(action for action in menu.actions() if action.text() == text).trigger()
    menu.close()


@pytest.fixture
def restart(qtbot):
    from onnxscope.app.window.main_window import MainWindow

    made = []

    def start_again(window):
        window.close()
        made.append(again := MainWindow())
        qtbot.addWidget(again)
        again.show()
        again.controller.tabs.restore()
        settle(qtbot, again)
        return again

    yield start_again
    for window in made:
        window.close()
