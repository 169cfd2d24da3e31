"""What fixing did: before and after side by side, each change with its undo, and what is left."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal, SignalInstance
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QBoxLayout, QFrame, QGridLayout, QLabel, QScrollArea, QWidget

from ..compiler.rewrites.results import FixOutcome, FixStep, Offer, SideEffect
from ..report.sections import fix
from ..report.sections.blocks import Block, Code, Item, Items, Sentence, Table, sentences
from .banner import Banner
from .dimension_editor import pin_title
from .layouts import hbox, vbox
from .parts import Command, clear_layout, command_button, plain_label, sentence_label
from .theme import theme

_WIDEST = 860


class FixView(QWidget):
    undo_requested = Signal(object)
    """Carries the `FixStep`, as does `redo_requested`."""
    redo_requested = Signal(object)
    offer_accepted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self._shown: tuple[FixOutcome | None, Sequence[FixStep], bool] = (None, (), False)
        column = QWidget()
        column.setMaximumWidth(_WIDEST)
        self._column = vbox(on=column, margins=(16, 4, 16, 16), spacing=8)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        scroll.setWidget(column)
        vbox(self.banner, scroll, on=self, grow=scroll, spacing=0)
        theme().changed.connect(self._rebuild)

    def show_outcome(self, outcome: FixOutcome | None, undone: Sequence[FixStep] = (), editable: bool = False) -> None:
        if (outcome, undone, editable) != self._shown:
            self._shown = outcome, list(undone), editable
            self._rebuild()

    def leading_commands(self, outcome: FixOutcome) -> list[Command]:
        """What belongs before saving among the banner's buttons: the offer that gains more than saving would."""
        if (offer := outcome.best_offer) is None:
            return []
        return [Command(_offer_title(offer), partial(self.offer_accepted.emit, offer), offer.steps[0].text)]

    def _rebuild(self) -> None:
        outcome, undone, editable = self._shown
        clear_layout(self._column)
        if outcome is None:
            return

        def command(text: str, signal: SignalInstance, subject: object) -> Command:
            return Command(text, lambda: signal.emit(subject), enabled=editable)

        def offers(chosen: Sequence[Offer]) -> list[QFrame]:
            return [
                _step_card(each.steps, command(_offer_title(each), self.offer_accepted, each), each.caution)
                for each in chosen
            ]

        effect, changes, best = fix.before_and_after(outcome), fix.changes(outcome), outcome.best_offer
        self._add(fix.BEST_OFFER, offers([best] if best else []))
        self._add(", ".join(filter(None, (effect.title, effect.tag))), [_card(effect.blocks)] if effect.blocks else [])
        self._add(
            changes.title, [_step_card([step], command("Undo", self.undo_requested, step)) for step in outcome.steps]
        )
        for code, target in zip(fix.session_code(outcome), outcome.effects, strict=True):
            self._add(code.title, [_card([block], *_copy_commands(target)) for block in code.blocks])
        self._add(fix.OFFERS, offers([each for each in outcome.offers if each is not best]))
        titles = [(replace(fix.step_item(step), notes=()), step) for step in undone]
        self._add("Undone", [_card([item], command("Redo", self.redo_requested, step)) for item, step in titles])
        for section in (fix.other_providers(outcome), fix.remaining(outcome)):
            lists = (block for block in section.blocks if isinstance(block, Items))
            self._add(section.title, [_card([item]) for block in lists for item in block.rows])
        self._column.addStretch(1)

    def _add(self, heading: str, cards: Sequence[QWidget]) -> None:
        if cards:
            self._column.addSpacing(8)
            self._column.addWidget(plain_label(heading, bold=True, scale=1.08))
            for card in cards:
                self._column.addWidget(card)


def _offer_title(offer: Offer) -> str:
    return pin_title(offer.pin, offer.caution) if offer.pin else "Freeze" if offer.freeze else "Allow the approximation"


def _step_card(steps: Sequence[FixStep], command: Command, caution: str = "") -> QFrame:
    return _card([*sentences("warning", caution), *map(fix.step_item, steps)], command)


def _copy_commands(effect: SideEffect) -> list[Command]:
    from ..runtime.session_code import LANGUAGES

    code, copy = {"python": effect.python} | effect.code, QGuiApplication.clipboard().setText
    return [Command(f"Copy {each.title}", partial(copy, code[key])) for key, each in LANGUAGES.items() if key in code]


def _card(parts: Sequence[Block | Item], *commands: Command | None) -> QFrame:
    card = QFrame()
    card.setProperty("card", True)
    words = vbox(spacing=3)
    layout = hbox(words, on=card, grow=words, margins=(12, 9, 12, 10), spacing=14)
    for part in parts:
        _fill(words, part)
    words.addStretch()
    if buttons := [command_button(each) for each in commands if each]:
        column = vbox(*buttons, spacing=6)
        column.addStretch()
        layout.addLayout(column)
    return card


def _fill(layout: QBoxLayout, part: Block | Item) -> None:
    match part:
        case Item():
            text = sentence_label(part.text)
            title = hbox(text, grow=text)
            tag = _coloured(plain_label(part.tag or part.code, bold=True), part.tone)
            title.addWidget(tag, 0, Qt.AlignmentFlag.AlignTop)
            layout.addLayout(title)
            for note in part.notes:
                _fill(layout, note)
        case Sentence():
            label = sentence_label(part.text, muted=part.tone == "note")
            layout.addWidget(_coloured(label, part.tone) if part.tone == "warning" else label)
        case Code():
            label = plain_label(part.text)
            label.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
            label.setWordWrap(True)
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            layout.addWidget(label)
        case Table():
            layout.addLayout(_before_and_after(part) if part.figures else _by_target(part))


def _coloured(label: QLabel, level: str) -> QLabel:
    label.setStyleSheet(f"color: {theme().palette.level(level)}")
    return label


def _before_and_after(table: Table) -> QGridLayout:
    grid, right = QGridLayout(), Qt.AlignmentFlag.AlignRight
    grid.setVerticalSpacing(6)
    for column, stretch in enumerate((2, 1, 1)):
        grid.setColumnStretch(column, stretch)
    for row, (title, old, new) in enumerate(map(str, cells) for cells in (table.columns, *table.rows)):
        grid.addWidget(plain_label(title), row, 0)
        grid.addWidget(plain_label(old, muted=not row), row, 1, right)
        grid.addWidget(plain_label(new, muted=not row, bold=bool(row) and old != new), row, 2, right)
    return grid


def _by_target(table: Table) -> QGridLayout:
    grid, levels = QGridLayout(), {"better": "good", "worse": "bad", "differ": "bad", "fails": "bad"}
    grid.setVerticalSpacing(6)
    grid.setHorizontalSpacing(18)
    grid.setContentsMargins(0, 0, 0, 6)
    for row, cells in enumerate((table.columns, *table.rows)):
        for column, text in enumerate(map(str, cells)):
            label = plain_label(text, muted=not row, wrap=column in (1, 2), bold=text in levels)
            grid.addWidget(_coloured(label, levels[text]) if text in levels else label, row, column)
            grid.setColumnStretch(column, int(column in (1, 2)))
    return grid
