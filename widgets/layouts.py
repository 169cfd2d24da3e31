"""Rows and columns of widgets, each in one call, and the order in which Tab goes through them."""

from collections.abc import Iterator
from functools import cmp_to_key, partial
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QLayout, QWidget

Item = QWidget | QLayout | None
"""None is room that is left empty."""
DIALOG_MARGINS = (-1, -1, -1, -1)
"""Those of the style."""


def _box(
    direction: QBoxLayout.Direction,
    *items: Item,
    on: QWidget | None = None,
    grow: Item = None,
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    spacing: int = -1,
) -> QBoxLayout:
    """It lays out the widget `on`. The item `grow` takes the spare room. A `spacing` of -1 is inherited."""
    layout = QBoxLayout(direction, on)
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item, int(item is grow))
        else:
            layout.addWidget(item, int(item is grow))
    return layout


hbox = partial(_box, QBoxLayout.Direction.LeftToRight)
vbox = partial(_box, QBoxLayout.Direction.TopToBottom)


def order_tab_stops(root: QWidget) -> None:
    """As they stand on screen. Qt's own order is that in which they were made, and views are made when first needed."""
    for first, second in pairwise(_tab_stops(root)):
        QWidget.setTabOrder(first, second)


def _tab_stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
        yield widget
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    for child in sorted((each for each in children if each.isVisible()), key=cmp_to_key(_reading_order)):
        if not child.isWindow():
            yield from _tab_stops(child)


def _reading_order(first: QWidget, second: QWidget) -> int:
    one, other = first.geometry(), second.geometry()
    share_a_row = one.top() <= other.bottom() and other.top() <= one.bottom()
    return one.left() - other.left() if share_a_row else one.top() - other.top()
