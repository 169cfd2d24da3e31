"""The panels on either side of a view. Each is open only where it helps, and unless the user has closed it."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSplitter, QWidget

from ...widgets.layouts import hbox, vbox
from ...widgets.parts import plain_label, tool_button


class Dock(QWidget):
    def __init__(self, title: str, widget: QWidget, helps: Callable[[], bool]) -> None:
        super().__init__()
        self._helps = helps
        self.toggle = QAction(title, self, checkable=True, checked=True)
        self.toggle.toggled.connect(self.refresh)
        bar, label = QWidget(), plain_label(title, bold=True)
        bar.setProperty("bar", True)
        close = tool_button(f"Hide {title.lower()}", self.toggle.toggle, "close", small=True)
        hbox(label, close, on=bar, grow=label, margins=(10, 3, 6, 4))
        vbox(bar, widget, on=self, grow=widget, spacing=0)

    def refresh(self) -> None:
        helps = self._helps()
        self.toggle.setEnabled(helps)
        self.setVisible(helps and self.toggle.isChecked())


class Docks(QSplitter):
    def __init__(self, centre: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, childrenCollapsible=False)
        self.panels: dict[str, Dock] = {}
        self.addWidget(centre)
        self.setStretchFactor(0, 1)

    def add(
        self, name: str, title: str, widget: QWidget, side: Literal["left", "right"], helps: Callable[[], bool]
    ) -> Dock:
        """`helps` says whether it belongs beside the view on screen, and has something to show."""
        dock = self.panels[name] = Dock(title, widget, helps)
        self.insertWidget(0 if side == "left" else self.count(), dock)
        return dock

    def refresh(self) -> None:
        for dock in self.panels.values():
            dock.refresh()

    def reset(self) -> None:
        for dock in self.panels.values():
            dock.toggle.setChecked(True)
        widths = [
            each.sizeHint().width() if isinstance(each := self.widget(at), Dock) else 0 for at in range(self.count())
        ]
        self.setSizes([width or self.width() - sum(widths) for width in widths])

    def save(self) -> str:
        """The widths, and then the names of the panels that the user has closed."""
        closed = [name for name, dock in self.panels.items() if not dock.toggle.isChecked()]
        return " ".join([bytes(self.saveState().toBase64().data()).decode(), *closed])

    def restore(self, saved: str) -> None:
        widths, *closed = saved.split(" ")
        self.restoreState(QByteArray.fromBase64(widths.encode(errors="ignore")))
        for name, dock in self.panels.items():
            dock.toggle.setChecked(name not in closed)
