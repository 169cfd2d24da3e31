"""Everything about the selection, as sections of selectable text."""

import html
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QMimeData, QSize, QUrl
from PySide6.QtGui import QResizeEvent, QTextOption
from PySide6.QtWidgets import QTextBrowser

from ..report.sections import blocks
from .parts import Command, Row, Section, breakable, sentence_html, shortened, side_panel_size
from .theme import theme

_MOST_ROWS = 40
_MOST_CHARACTERS = 2000
_LABEL_SHARE = 0.38
_SAME_LABEL = " "


def panel_section(
    section: blocks.Section,
    order: int,
    show_tensor: Callable[[str], object] | None = None,
    commands: Sequence[Command] = (),
) -> Section:
    """A section of the report, in the form that the panel shows: its facts and tables first, then its sentences."""
    rows, label = [], ""
    for block in section.blocks:
        facts = block.as_facts() if isinstance(block, blocks.Table) else getattr(block, "rows", ())
        for fact in facts:
            link = partial(show_tensor, fact.tensor) if show_tensor and fact.tensor else None
            rows.append(Row(_SAME_LABEL if label and fact.label == label else fact.label, fact.text, link, fact.note))
            label = fact.label
    text = " ".join(block.text for block in section.blocks if isinstance(block, blocks.Sentence))
    return Section(section.title, rows, text, commands, order)


def _text(text: str) -> str:
    return html.escape(shortened(text, _MOST_CHARACTERS)).replace("\n", "<br>")


class DetailsPanel(QTextBrowser):
    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setMinimumWidth(220)
        self._shown: tuple[str, str, Sequence[Section]] = ("", "", ())
        self._links: list[Callable[[], object]] = []
        self._page = ""
        self._rendered_width = 0
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(10)
        self.anchorClicked.connect(self._follow)
        theme().changed.connect(self._render)

    def show_details(self, title: str, subtitle: str, sections: Sequence[Section]) -> None:
        is_same_subject = (title, subtitle) == self._shown[:2]
        position = self.verticalScrollBar().value() if is_same_subject else 0
        filled = (each for each in sections if each.rows or each.text or each.commands)
        self._shown = (title, subtitle, sorted(filled, key=lambda section: section.order))
        self._render()
        self.verticalScrollBar().setValue(position)

    def sizeHint(self) -> QSize:
        return side_panel_size(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.width() != self._rendered_width:
            self.show_details(*self._shown)

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.textCursor().selection().toPlainText().replace("\u200b", ""))
        return data

    def _render(self) -> None:
        title, subtitle, sections = self._shown
        self._links, self._rendered_width = [], self.width()
        page = f'<div style="font-size:large; font-weight:600">{_text(title)}</div>'
        if subtitle:
            page += f'<div style="color:{theme().palette.muted}">{self._wrapped(subtitle)}</div>'
        page += "".join(map(self._section, sections))
        if page != self._page:
            self._page = page
            self.setHtml(page)

    def _section(self, section: Section) -> str:
        muted = theme().palette.muted
        page = f'<div style="margin-top:14px; margin-bottom:3px; font-weight:600">{_text(section.title)}</div>'
        page *= bool(section.title)
        if section.rows:
            rows = "".join(self._rows(section.rows[:_MOST_ROWS]))
            page += f'<table width="100%" cellspacing="0" cellpadding="0">{rows}</table>'
        if len(section.rows) > _MOST_ROWS:
            page += f'<div style="color:{muted}">and {len(section.rows) - _MOST_ROWS:,} more</div>'
        if section.text:
            page += f'<div style="margin-top:3px">{sentence_html(section.text)}</div>'
        links = [self._link(command.text, command.run) for command in section.commands if command.enabled]
        return page + (f'<div style="margin-top:4px">{" · ".join(links)}</div>' if links else "")

    def _fits(self, text: str, share: float = 1) -> bool:
        """Whether every word fits in that share of the width. Qt would break one that does not just anywhere."""
        words = shortened(text, _MOST_CHARACTERS).split()
        return max(map(self.fontMetrics().horizontalAdvance, words), default=0) <= (self.width() - 34) * share

    def _wrapped(self, text: str) -> str:
        return _text(text if self._fits(text) else breakable(shortened(text, _MOST_CHARACTERS)))

    def _rows(self, rows: Sequence[Row]) -> Iterator[str]:
        """Rows under one label all stand beside it, or all below it where a name needs the whole width."""
        starts = [index for index, row in enumerate(rows) if row.label != _SAME_LABEL or not index]
        for start, end in pairwise([*starts, len(rows)]):
            group, label = rows[start:end], rows[start].label
            is_beside = self._fits(label, _LABEL_SHARE - 0.03) and all(
                self._fits(f"{row.text} {row.note}", 1 - _LABEL_SHARE) for row in group
            )
            yield from (self._row(row, bool(label) and is_beside) for row in group)

    def _row(self, row: Row, is_beside: bool) -> str:
        muted, cell = theme().palette.muted, "padding-top:1px; padding-bottom:2px"
        value = self._link(row.text, row.link) if row.link else self._wrapped(row.text)
        value += f'<br><span style="color:{muted}">{self._wrapped(row.note)}</span>' if row.note else ""
        label = f'<span style="color:{muted}">{self._wrapped(row.label)}</span>'
        if is_beside:
            first = f'<td width="{_LABEL_SHARE:.0%}" style="{cell}; padding-right:8px">{label}</td>'
            return f'<tr>{first}<td width="{1 - _LABEL_SHARE:.0%}" style="{cell}">{value}</td></tr>'
        above = f"{label}<br>" if row.label.strip() else ""
        return f'<tr><td colspan="2" style="{cell}">{above}{value}</td></tr>'

    def _link(self, text: str, run: Callable[[], object]) -> str:
        self._links.append(run)
        style = f"color:{theme().palette.accent}; text-decoration:none"
        return f'<a href="link:{len(self._links) - 1}" style="{style}">{self._wrapped(text)}</a>'

    def _follow(self, url: QUrl) -> None:
        self._links[int(url.path())]()
