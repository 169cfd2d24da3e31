"""Small parts that panels share. Text from a model stays text in all of them."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QFont, QKeyEvent, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QLabel, QLayout, QMenu, QPushButton, QSizePolicy, QToolButton, QWidget

from .icons import set_icon
from .layouts import vbox

_LONG_WORD = 24
"""In characters: what still fits in a side panel."""
_BREAK_AFTER = re.compile(r"[/\\_.:×=+*]+|[^/\\_.:×=+*]{20}")
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([kMGT]?B|[µm]?s)\b)")
_BREAK = "\u200b"
_TERMS = [
    (re.compile(pattern), words)
    for pattern, words in (
        (r"\bwith --dim\b( NAME=N)?", "under Model › Dimensions"),
        (r"\bunder Model › Dimensions or --inputs\b", "under Model › Dimensions or Input files"),
        (r"\bwith --inputs\b( \S+=FILE\.npy, or in an \.npz file)?", "under Model › Input files"),
        (r"\bwith --data\b", "as a folder of samples"),
        (r"\bwith --custom-ops\b", "under Model › Custom operator library"),
        (r"\braise --timeout\b", "allow it more time under Model › Provider options"),
        (r": --disable \S+,", " under Passes › Switch off,"),
        (r"`onnxscope fix --max-length (\d+)`", r"`Fix` with a max length of \1 (Model › Tokens)"),
        (r"`onnxscope fix --max-length N`", "`Fix` with a max length (Model › Tokens)"),
        (r" For another stage, add --part or --phase\.", ""),
        (r"`?--option (\S+=\w+)`?", r"\1 under Model › Provider options"),
        (r"`onnxscope fix( --[\w -]+)?`", "`Fix`"),
        (r"`onnxscope reduce`", "`Reduce`"),
        (r"`onnxscope tune( [^`]*)?`", "`Tune`"),
        (r"`onnxscope quantize( [^`]*)?`", "`Quantize`"),
        (r"`onnxscope check`", "`Run`"),
        (r"`onnxscope compare`", "`Compare with…`"),
        (r"`onnxscope providers`", "Model › Providers"),
        (r"`-p ([\w@-]+)`", r"The provider `\1`"),
        (r"\b(has ONNX Runtime(?: [\d.]+ or later)?) with --python\b", r"\1"),
        (r"\bTo weigh them all, use --for-all\b", "To weigh them all, press `Fix for all` under Targets"),
        (r"\bon --inputs\b", "on the input files"),
        (r"`onnxscope split`", "`Split here`"),
        (r"--to (?=fp16|w8a)", "the form "),
        (r"\badd --skip [\w:-]+", "leave that step out"),
        (r" --data takes a folder of samples, and --inputs a single file\.", ""),
        (r"\bneeds --max-error\b", "needs some error to be allowed"),
        (r"\braise --time-limit\b", "raise the time limit"),
        (r"\bwith --run-dim\b( NAME=N)?", "under Model › Dimensions"),
        (r"`onnxscope profile`", "`Run`"),
        (r"\bwith --max-length\b", "under Model › Tokens"),
        (r"\bGive --memory SIZE\b", "Type a size under Memory"),
        (r"\bonly with --trust-config\b", "only at your word"),
        (r"If you trust the config, add --trust-config\.", "It waits for your word."),
        (r"^--max-length\b", "The max length"),
        (r"^--prompt-tokens\b", "The prompt's length"),
        (r"--max-length( N)?\b", "the max length"),
        (r"--max-error\b", "the error allowed"),
        (r"--image-(mean|resize)\b", r"The images' \1"),
        (r"--image-std\b", "The images' deviation"),
    )
]


@dataclass(frozen=True)
class Command:
    """Something the user can do, shown as a button, a link or a menu entry."""

    text: str
    run: Callable[[], object]
    tip: str = ""
    enabled: bool = True


@dataclass(frozen=True)
class Row:
    label: str
    text: str
    link: Callable[[], object] | None = None
    """What a click on `text` does."""
    note: str = ""
    """Muted, on a line of its own."""


@dataclass(frozen=True)
class Section:
    """A block of the details panel. Everything in it is plain text; in `text`, names stand between backticks."""

    title: str
    rows: Sequence[Row] = ()
    text: str = ""
    commands: Sequence[Command] = ()
    order: int = 50
    """Placement is at 10, attributes at 60, inputs and outputs at 70."""


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def breakable(text: str, long_word: int = _LONG_WORD) -> str:
    """With invisible places to wrap inside long names, which would otherwise widen a label."""
    return re.sub(rf"\S{{{long_word},}}", lambda word: _BREAK_AFTER.sub(rf"\g<0>{_BREAK}", word[0]), text)


class AdviceTerms:
    names_buttons = True
    """False while they are disabled, as for a saved report. Advice then names the commands, which still work."""


def in_window_terms(text: str) -> str:
    """Advice is written for the command line. In the window it names the menu or button instead."""
    for pattern, words in _TERMS if AdviceTerms.names_buttons else ():
        text = pattern.sub(words, text)
    return text


def sentence_html(text: str, long_word: int = _LONG_WORD) -> str:
    """A sentence of a report as rich text: all escaped, with the names between backticks in bold."""
    escaped = html.escape(breakable(in_window_terms(shortened(text, 4000)), long_word))
    escaped = _BEFORE_UNIT.sub("&nbsp;", escaped)
    return re.sub(r"`([^`]+)`", r'<span style="font-weight:600">\1</span>', escaped).replace("\n", "<br>")


def plain_tip(text: str) -> str:
    """Qt guesses whether a tooltip is rich text, so always hand it rich text."""
    return f'<qt><span style="white-space:pre-wrap">{html.escape(shortened(text, 2000))}</span></qt>' if text else ""


def menu_text(text: str) -> str:
    """For menus, buttons and tabs, where '&' and a tab have meanings."""
    return " ".join(shortened(text, 80).split()).replace("&", "&&")


def plain_label(
    text: str = "", *, muted: bool = False, wrap: bool = False, scale: float = 1, bold: bool = False
) -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(breakable(text) if wrap else text)
    label.setWordWrap(wrap)
    label.setProperty("muted", muted)
    if bold or scale != 1:
        font = label.font()
        font.setPointSizeF(font.pointSizeF() * scale)
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        label.setFont(font)
    return label


class ElidedLabel(QLabel):
    """One line of plain text, which ends in an ellipsis where it does not fit. It never widens its layout."""

    def __init__(self, *, muted: bool = False, cut: Qt.TextElideMode = Qt.TextElideMode.ElideRight) -> None:
        super().__init__()
        self._cut = cut
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("muted", muted)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), self._cut, area.width())
        with QPainter(self) as painter:
            painter.setPen(self.palette().color(self.foregroundRole()))
            painter.drawText(area, self.alignment(), text)


class PaintedButton(QAbstractButton):
    """For a card or a line that paints itself. Enter presses it, as Space does."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def keyPressEvent(self, e: QKeyEvent) -> None:
        if e.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(e)


def sentence_label(text: str = "", *, muted: bool = False) -> QLabel:
    label = plain_label(muted=muted, wrap=True)
    label.setTextFormat(Qt.TextFormat.RichText)
    label.setText(sentence_html(text))
    return label


def command_button(command: Command, primary: bool = False) -> QPushButton:
    button = QPushButton(menu_text(command.text), autoDefault=False)
    button.setToolTip(plain_tip(command.tip))
    button.setEnabled(command.enabled)
    button.setProperty("primary", primary)
    button.clicked.connect(lambda: command.run())
    return button


def add_to_menu(menu: QMenu, command: Command, checked: bool | None = None) -> QAction:
    action = menu.addAction(menu_text(command.text), lambda: command.run())
    action.setEnabled(command.enabled)
    action.setCheckable(checked is not None)
    action.setChecked(bool(checked))
    return action


def tool_button(text: str, run: Callable[[], object], icon: str = "", small: bool = False) -> QToolButton:
    """With an `icon`, the text is its tooltip."""
    button = QToolButton()
    button.setText(text)
    button.setProperty("small", small)
    button.clicked.connect(lambda: run())
    if icon:
        button.setToolTip(plain_tip(text))
        set_icon(button, icon, muted=True)
    return button


def make_timer(owner: QObject, run: Callable[[], object], interval_ms: int = 0, once: bool = False) -> QTimer:
    """It is not started."""
    timer = QTimer(owner, singleShot=once, interval=interval_ms)
    timer.timeout.connect(run)
    return timer


def side_panel_size(panel: QWidget) -> QSize:
    """Wide enough for a sentence, but leaving most of a small screen to the graph."""
    return QSize(min(310, panel.screen().availableSize().width() * 22 // 100), 600)


def clear_layout(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()
        elif inner := item.layout():
            clear_layout(inner)
            inner.deleteLater()


class LazyWidget(QWidget):
    """Builds its content when first shown, so that start-up does not pay for it."""

    def __init__(self, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self._build = build
        self._content: QWidget | None = None
        self._layout = vbox(on=self)

    def content(self) -> QWidget:
        if self._content is None:
            self._content = self._build()
            self._layout.addWidget(self._content)
            self._content.show()
        return self._content

    def showEvent(self, event: QShowEvent) -> None:
        self.content()
        super().showEvent(event)
