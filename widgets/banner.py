"""One sentence across the window, with what to do about it: the verdict, or a notice."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QWidget

from ..diagram.palette import mix
from ..model.units import counted
from .icons import icon
from .layouts import hbox, vbox
from .parts import (
    Command,
    clear_layout,
    command_button,
    sentence_html,
    sentence_label,
    shortened,
    tool_button,
)
from .theme import theme

_MOST_CHARACTERS = 320
_MOST_IN_DETAIL = 1500
_LONG_WORD = 44


def _html(text: str, most: int) -> str:
    return sentence_html(shortened(text, most), _LONG_WORD)


class Banner(QWidget):
    """The headline of a page. Only that of the whole window is tinted, so that two never look like a stack."""

    def __init__(self, dismiss: Callable[[], object] | None = None, is_tinted: bool = False) -> None:
        super().__init__()
        self.text = ""
        self.level = "note"
        self._has_primary_button, self._is_tinted = not dismiss, is_tinted
        self._commands: list[Command] = []
        self._icon = QLabel()
        self._sentence, self._advice, self.detail = sentence_label(), sentence_label(muted=True), sentence_label()
        self.more = tool_button("More", self._show_detail)
        self.more.setCheckable(True)
        self.more.setProperty("quiet", True)
        self._buttons, self._next = hbox(spacing=6), hbox()
        font = self._sentence.font()
        font.setPointSizeF(font.pointSizeF() * 1.1)
        self._sentence.setFont(font)
        for label in (self._sentence, self._advice, self.detail):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.detail.setContentsMargins(30, 2, 0, 4)
        words = vbox(self._sentence, self._advice, spacing=1)
        row = hbox(self._icon, words, self.more, self._buttons, self._next, grow=words, spacing=10)
        if dismiss:
            row.addWidget(tool_button("Dismiss", dismiss, "close"))
        # As tall with buttons as without, so that the view does not jump when the verdict arrives.
        row.addStrut(self.fontMetrics().height() + 12)
        vbox(row, self.detail, on=self, margins=(12, 5, 10, 6), spacing=2)
        self.show_message("")
        theme().changed.connect(self._recolour)

    def show_message(
        self,
        text: str,
        level: str = "note",
        advice: str = "",
        commands: Sequence[Command] = (),
        detail: str = "",
        has_primary: bool = True,
    ) -> None:
        """`level` is `good`, `note`, `warning` or `bad`. `advice` is always shown, and `detail` after a click.

        Names stand between backticks. Without `has_primary`, no button is urged on the user.
        """
        if text != self.text:
            self.more.setChecked(False)
        self.text, self.level = text, level if level in ("good", "warning", "bad") else "note"
        if len(text) > _MOST_CHARACTERS:
            detail = f"{text} {detail}".strip()
        self._sentence.setText(_html(text, _MOST_CHARACTERS))
        self._advice.setText(_html(advice, _MOST_IN_DETAIL))
        self._advice.setVisible(bool(advice))
        self.detail.setText(_html(detail, _MOST_IN_DETAIL))
        self.more.setVisible(bool(detail))
        self._show_detail()
        # A button that is replaced between press and release loses the click.
        if list(commands) != self._commands:
            self._commands, has_primary = list(commands), has_primary and self._has_primary_button
            clear_layout(self._buttons)
            for position, command in enumerate(commands):
                self._buttons.addWidget(command_button(command, primary=has_primary and position == 0))
        self._recolour()

    def _show_detail(self) -> None:
        self.more.setText("Less" if self.more.isChecked() else "More")
        self.detail.setVisible(self.more.isChecked() and bool(self.detail.text()))

    def offer_next(self, command: Command | None) -> None:
        clear_layout(self._next)
        if command:
            self._next.addWidget(tool_button(command.text, command.run))

    def _recolour(self) -> None:
        picture = icon(self.level, theme().palette.level(self.level))
        self._icon.setPixmap(picture.pixmap(QSize(20, 20), self.devicePixelRatioF()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        with QPainter(self) as painter:
            strength = (0.14 if self.level == "bad" else 0.08) * self._is_tinted
            painter.fillRect(self.rect(), QColor(mix(palette.panel, palette.level(self.level), strength)))
            painter.fillRect(0, self.height() - 1, self.width(), 1, QColor(palette.border))


class BannerSlot(QWidget):
    """Room for one banner. The newest notice has it, and the verdict when there is none. The rest queue."""

    def __init__(self) -> None:
        super().__init__()
        self.verdict = Banner(is_tinted=True)
        self.banners: dict[str, Banner] = {}
        """The notices by key, oldest first."""
        self._waiting: set[str] = set()
        self._has_verdict = False
        self._layout = vbox(self.verdict, on=self, spacing=0)

    @property
    def front(self) -> Banner | None:
        urgent = [banner for key, banner in self.banners.items() if key not in self._waiting]
        queue = [*self.banners.values(), *[self.verdict] * self._has_verdict, *urgent]
        return queue[-1] if queue else None

    def show_verdict(self, is_shown: bool) -> None:
        self._has_verdict = is_shown
        self._arrange()

    def post(self, key: str, text: str, level: str, commands: Sequence[Command], waits: bool = False) -> None:
        banner = self.banners[key] = self.banners.pop(key, None) or Banner(partial(self.dismiss, key), is_tinted=True)
        self._layout.addWidget(banner)
        banner.show_message(text, level, commands=commands)
        (self._waiting.add if waits else self._waiting.discard)(key)
        self._arrange()

    def dismiss(self, key: str) -> None:
        if banner := self.banners.pop(key, None):
            banner.hide()
            banner.deleteLater()
            self._arrange()

    def dismiss_all(self) -> None:
        for key in list(self.banners):
            self.dismiss(key)

    def _show_next(self) -> None:
        key = next(iter(self.banners))
        self.banners[key] = self.banners.pop(key)
        self._waiting.discard(key)
        self._arrange()

    def _arrange(self) -> None:
        front = self.front
        for banner in (self.verdict, *self.banners.values()):
            if banner is not front:
                banner.hide()
        if front:
            others = sum(banner is not front for banner in self.banners.values())
            text = counted(others, "notice" if front is self.verdict else "other notice")
            front.offer_next(Command(text, self._show_next) if others else None)
            front.show()
