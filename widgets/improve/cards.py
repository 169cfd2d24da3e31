"""Sections of a report as a column of cards, which may have buttons."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QBoxLayout, QFrame, QGridLayout, QLabel, QScrollArea, QWidget

from ...compiler.rewrites.results import Offer
from ...report.sections.blocks import Block, Code, Facts, Item, Items, Section, Sentence, Table, lines, sentences
from ...report.sections.fix import step_item
from ..dimension_editor import pin_title
from ..finding_content import title_of_code
from ..layouts import hbox, vbox
from ..parts import Command, clear_layout, command_button, plain_label, sentence_label, shortened
from ..section_table import SectionTable
from ..theme import theme

_WIDEST = 860
_LONGEST_CELL = 200
_MOST_VISIBLE_ROWS = 10
_LEVELS = {"better": "good", "worse": "bad", "differ": "bad", "fails": "bad"}


class CardColumn(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        column = QWidget()
        column.setMaximumWidth(_WIDEST)
        self._cards = vbox(spacing=8)
        vbox(self._cards, on=column, margins=(16, 4, 16, 16)).addStretch(1)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.setWidget(column)

    def clear(self) -> None:
        clear_layout(self._cards)

    def add(self, heading: str, cards: Sequence[QWidget]) -> None:
        if cards:
            self._cards.addSpacing(8)
            if heading:
                self._cards.addWidget(plain_label(heading, bold=True, scale=1.08, wrap=True))
            for each in cards:
                self._cards.addWidget(each)

    def add_section(self, section: Section) -> None:
        """As one card. Its headline is left to the banner."""
        blocks = [each for each in section.blocks if not (isinstance(each, Sentence) and each.headline)]
        self.add(heading_of(section), [card(blocks)] if blocks else [])

    def add_items(self, section: Section) -> None:
        """With a card for each item."""
        self.add(section.title, [card([replace(item, code=title_of_code(item.code))]) for item in items_of(section)])


def heading_of(section: Section) -> str:
    return section.title if section.tag in section.title else f"{section.title}, {section.tag}"


def items_of(section: Section) -> list[Item]:
    return [item for block in section.blocks if isinstance(block, Items) for item in block.rows]


def tables_of(section: Section) -> list[Table]:
    return [block for block in section.blocks if isinstance(block, Table)]


def short_table(name: str, table: Table, stretching: int = 0) -> SectionTable:
    """For rows that can be selected, or may be many."""
    view = SectionTable(name, stretching)
    view.show_table(table)
    view.fit_height(_MOST_VISIBLE_ROWS)
    return view


def offer_title(offer: Offer) -> str:
    return pin_title(offer.pin, offer.caution) if offer.pin else "Freeze" if offer.freeze else "Allow the approximation"


def offer_parts(offer: Offer) -> list[Block | Item]:
    return [*sentences("warning", offer.caution), *(step_item(replace(x, part=offer.part)) for x in offer.steps)]


def card(parts: Sequence[Block | Item | QWidget], *commands: Command) -> QFrame:
    frame = QFrame()
    frame.setProperty("card", True)
    words = vbox(spacing=3)
    layout = hbox(words, on=frame, grow=words, margins=(12, 9, 12, 10), spacing=14)
    for part in parts:
        _fill(words, part)
    words.addStretch()
    if commands:
        layout.addLayout(vbox(*map(command_button, commands), None, spacing=6))
    return frame


def _fill(layout: QBoxLayout, part: Block | Item | QWidget) -> None:
    match part:
        case QWidget():
            layout.addWidget(part)
        case Item():
            text = sentence_label(part.text)
            title = hbox(text, grow=text)
            tag = _coloured(plain_label(part.tag or part.code, bold=True), part.tone)
            title.addWidget(tag, 0, Qt.AlignmentFlag.AlignTop)
            layout.addLayout(title)
            for note in part.notes:
                _fill(layout, note)
        case Items():
            for place, item in enumerate(part.rows):
                layout.addSpacing(5 if place else 0)
                _fill(layout, replace(item, code=""))
        case Sentence():
            label = sentence_label(part.text, muted=part.tone == "note")
            layout.addWidget(_coloured(label, part.tone) if part.tone in ("warning", "bad") else label)
        case Code():
            label = plain_label(part.text, wrap=True)
            label.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
            layout.addWidget(label)
        case Facts():
            layout.addLayout(_grid(Table([(fact.label, fact.with_note) for fact in part.rows], ())))
        case Table():
            layout.addSpacing(8 if layout.count() else 0)
            layout.addLayout(_grid(part))


def _coloured(label: QLabel, level: str) -> QLabel:
    label.setStyleSheet(f"color: {theme().palette.level(level)}")
    return label


def _grid(table: Table) -> QGridLayout:
    """Long texts wrap and share the spare room. In a table of before and after, what has changed is bold."""
    grid, rows = QGridLayout(), [[" ".join(lines(cell)) for cell in row] for row in table.rows]
    grid.setVerticalSpacing(6)
    grid.setHorizontalSpacing(18)
    grid.setContentsMargins(0, 0, 0, 4)
    is_pair = tuple(table.columns[1:]) == ("Before", "After")
    for column, texts in enumerate(zip(*rows, strict=True)):
        is_figure, longest = column in table.figures, max(map(len, texts))
        side = Qt.AlignmentFlag.AlignRight if is_figure else Qt.AlignmentFlag.AlignLeft
        grid.setColumnStretch(column, min(longest, 40))
        if table.columns:
            grid.addWidget(plain_label(table.columns[column], muted=True), 0, column, side)
        for row, text in enumerate(texts):
            is_bold = text in _LEVELS or (is_pair and column == 2 and text != rows[row][1])
            label = plain_label(shortened(text, _LONGEST_CELL), wrap=longest > 24, bold=is_bold)
            label.setAlignment(side | Qt.AlignmentFlag.AlignTop)
            grid.addWidget(_coloured(label, _LEVELS[text]) if text in _LEVELS else label, row + 1, column)
    return grid
