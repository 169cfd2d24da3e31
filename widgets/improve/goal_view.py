"""The frame of a goal's page: its controls, its headline, and its result or what stands in for that."""

from typing import Generic, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from ..banner import Banner
from ..empty_state import EmptyState, Invitation
from ..layouts import vbox
from .controls import Controls

ControlsT = TypeVar("ControlsT", bound=Controls)


class GoalView(QWidget):
    code_saving_requested = Signal(str, str)
    """Carries the code, and the suffix for its file."""

    def __init__(self, body: QWidget) -> None:
        super().__init__()
        self.banner, self.empty = Banner(), EmptyState()
        self._body, self._stack = body, QStackedWidget()
        self._stack.addWidget(self.empty)
        self._stack.addWidget(body)
        self._rows = vbox(self.banner, self._stack, on=self, grow=self._stack, spacing=0)

    def invite(self, invitation: Invitation | None, has_banner: bool = False) -> None:
        """With None, the result has the room."""
        if invitation:
            self.empty.invite(invitation, "improve")
        self._stack.setCurrentWidget(self.empty if invitation else self._body)
        self.banner.setVisible(has_banner)


class ControlledView(GoalView, Generic[ControlsT]):
    def __init__(self, body: QWidget, controls: ControlsT) -> None:
        super().__init__(body)
        self.controls = controls
        self._rows.insertWidget(0, controls)
