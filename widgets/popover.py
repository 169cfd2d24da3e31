"""A small form that drops down from a toolbar button."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QDialog, QFrame, QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout, QWidget

_WIDTH = 400


class Popover(QDialog):
    """Enter applies it; Escape or a click elsewhere drops it."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAccessibleName(title)
        self.finished.connect(self.deleteLater)
        self._content = QWidget()
        self.form = QVBoxLayout(self._content)
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setSpacing(8)
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setWidget(self._content)
        self._content.setAutoFillBackground(False)
        self._scroller.viewport().setAutoFillBackground(False)
        self.apply_button = QPushButton("Apply", default=True)
        self.apply_button.setProperty("primary", True)
        self.apply_button.clicked.connect(self.accept)
        self.buttons = QHBoxLayout()
        self.buttons.addStretch()
        self.buttons.addWidget(self.apply_button)
        frame = QFrame()
        frame.setProperty("card", True)
        inside = QVBoxLayout(frame)
        inside.setContentsMargins(14, 12, 14, 12)
        inside.addWidget(self._scroller)
        inside.addLayout(self.buttons)
        outside = QVBoxLayout(self)
        outside.setContentsMargins(0, 0, 0, 0)
        outside.addWidget(frame)

    def show_below(self, anchor: QWidget) -> None:
        screen = anchor.screen().availableGeometry()
        width = max(_WIDTH, self._content.minimumSizeHint().width())
        height = (
            self._content.heightForWidth(width)
            if self._content.hasHeightForWidth()
            else self._content.sizeHint().height()
        )
        self._scroller.setFixedSize(width, min(height, screen.height() * 2 // 3))
        self.adjustSize()
        corner = anchor.mapToGlobal(QPoint(0, anchor.height() + 2))
        self.move(max(screen.left(), min(corner.x(), screen.right() - self.width())), corner.y())
        self.show()
