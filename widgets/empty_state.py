"""What a view shows while it has nothing to show."""

from dataclasses import dataclass

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QLabel, QWidget

from .icons import icon
from .layouts import hbox, vbox
from .parts import Command, clear_layout, command_button, plain_label, sentence_label
from .theme import theme

_WIDTH = 420


@dataclass(frozen=True)
class Invitation:
    title: str
    text: str = ""
    """Names stand between backticks."""
    command: Command | None = None
    """The one button that fills the view."""


class EmptyState(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.invitation: Invitation | None = None
        self._icon = ""
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        column = QWidget()
        column.setFixedWidth(_WIDTH)
        self._column = vbox(on=column, spacing=8)
        vbox(None, hbox(None, column, None), None, on=self, margins=(0, 0, 0, 60))
        theme().changed.connect(self._rebuild)

    def invite(self, invitation: Invitation, icon_name: str) -> None:
        if (invitation, icon_name) != (self.invitation, self._icon):
            self.invitation, self._icon = invitation, icon_name
            self._rebuild()

    def _rebuild(self) -> None:
        if (invitation := self.invitation) is None:
            return
        clear_layout(self._column)
        picture = QLabel()
        picture.setPixmap(icon(self._icon, theme().palette.muted).pixmap(QSize(40, 40), self.devicePixelRatioF()))
        title = plain_label(invitation.title, wrap=True, scale=1.3, bold=True)
        for label in (picture, title, sentence_label(invitation.text, muted=True)):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self._column.addWidget(label)
        if invitation.command:
            self._column.addLayout(hbox(None, command_button(invitation.command, True), None, margins=(0, 8, 0, 0)))
