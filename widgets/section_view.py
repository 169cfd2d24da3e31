"""Sections of the report as widgets: their facts in rows, their tables and their sentences."""

from collections.abc import Sequence
from itertools import groupby

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from ..report.sections.blocks import Facts, Item, Items, Section, Sentence, Table
from .layouts import vbox
from .parts import clear_layout, plain_label, sentence_label
from .section_table import SectionTable
from .theme import theme

_MOST_TABLE_ROWS = 12


class SectionView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sections: Sequence[Section] = ()
        self._layout = vbox(on=self, spacing=10)
        self._has_titles = False
        theme().changed.connect(self._rebuild)

    def show_section(self, section: Section) -> None:
        """For a page that has its title already."""
        self.sections, self._has_titles = [section], False
        self._rebuild()

    def show_sections(self, sections: Sequence[Section]) -> None:
        if sections != self.sections:
            self.sections, self._has_titles = sections, True
            self._rebuild()

    def _rebuild(self) -> None:
        clear_layout(self._layout)
        for place, section in enumerate(each for each in self.sections if each.blocks):
            if self._has_titles and section.title:
                title = plain_label(" · ".join(filter(None, (section.title, section.tag))), wrap=True, bold=True)
                title.setContentsMargins(0, 8 * bool(place), 0, 0)
                self._layout.addWidget(title)
            for block in section.blocks:
                if isinstance(block, Table):
                    # Where room is short, notes at the end give way, and not the names.
                    ends_in_words = len(block.columns) - 1 not in block.figures
                    self._layout.addWidget(table := SectionTable(section.title, -1 if ends_in_words else 0))
                    table.setTextElideMode(Qt.TextElideMode.ElideRight)
                    table.show_table(block)
                    table.fit_height(_MOST_TABLE_ROWS)
                elif isinstance(block, Facts):
                    self._add_facts(block)
                elif isinstance(block, Items):
                    for item in block.rows:
                        self._add_item(item)
                elif isinstance(block, Sentence):
                    self._add_sentence(block)

    def _add_facts(self, facts: Facts) -> None:
        groups = [
            (label, ", ".join(x.with_note for x in rows)) for label, rows in groupby(facts.rows, lambda x: x.label)
        ]
        if not self._has_titles:
            self._layout.addWidget(sentence_label("\n".join(f"`{label}`: {text}" for label, text in groups)))
            return
        grid = QGridLayout()
        grid.setHorizontalSpacing(14)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(1, 1)
        for row, (label, text) in enumerate(groups):
            grid.addWidget(plain_label(label, muted=True), row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(value := plain_label(text, wrap=True), row, 1)
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._layout.addLayout(grid)

    def _add_item(self, item: Item) -> None:
        for sentence in (Sentence(item.text, item.tone), *item.notes):
            self._add_sentence(sentence)

    def _add_sentence(self, sentence: Sentence) -> None:
        self._layout.addWidget(label := sentence_label(sentence.text, muted=sentence.tone == "note"))
        if self._has_titles and sentence.tone in ("warning", "bad"):
            label.setStyleSheet(f"color: {theme().palette.level(sentence.tone)}")
