"""Sections as text on standard output. `rich` is slow to load, so plain lines in a pipe do without it."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...model.units import printable
from ..sections import closing_sections, run_sections
from ..sections.blocks import Block, Code, Facts, Items, Listing, Section, Sentence, Table, Tone, lines
from ..sections.folder import folder_sections
from ..sections.model import model_sections
from ..sections.targets import compares_targets, in_brief
from ..stages import leading_stage, stage_reports

if TYPE_CHECKING:
    from rich.console import Console

    from ..document import Report

_STYLES = {"plain": "", "good": "green", "warning": "yellow", "bad": "red", "note": "dim", "advice": "cyan"}
_BAR_WIDTH = 24
_INDENT = 4


def print_report(report: "Report") -> None:
    stages, sections = stage_reports(report), list[Section]()
    for stage in stages:
        runs = (section for run in stage.runs for section in run_sections(stage, run))
        runs = in_brief(stage) if compares_targets(stage) else runs
        # The phases of a part often have the same to say.
        sections += [each for each in (*model_sections(stage), *runs) if each.tag or each not in sections]
    print_sections([*sections, *folder_sections(report), *closing_sections(leading_stage(report))])


def print_sections(sections: Iterable[Section]) -> None:
    for number, section in enumerate(each for each in sections if each.blocks and not each.detail):
        if number:
            print()
        if section.title:
            _line(section.title + f" [{section.tag}]" * bool(section.tag), "bold")
        for block in section.blocks:
            _print_block(block)
    sys.stdout.flush()


def print_line(text: str, tone: Tone = "plain") -> None:
    _line(text, _STYLES[tone])


def _print_block(block: Block, indent: int = 0) -> None:
    if block.detail:
        return
    match block:
        case Sentence():
            _line(block.text, "bold " * block.headline + _STYLES[block.tone], indent)
        case Code():
            for text in block.text.splitlines():
                _line(text, "cyan", _INDENT)
        case Facts():
            _line(block.in_a_line())
        case Items():
            _print_items(block)
        case Table():
            _print_table(block)
    if isinstance(block, Listing) and (rest := block.rest(block.brief)):
        _line(f"{rest} Write it with --json or -o.", "dim")


def _print_items(block: Items) -> None:
    for rank, item in enumerate(block.rows[: block.brief], 1):
        lead = (f"{rank:2}. " if block.numbered else " ") + f"[{item.mark}] " * bool(item.mark)
        _line(item.text, "dim" if item.tone == "note" else "", lead=(lead, _STYLES[item.tone]))
        if item.nodes:
            _line(item.nodes, "dim", _INDENT)
        for note in item.notes:
            _print_block(note, _INDENT)


def _print_table(block: Table) -> None:
    from rich import box, table, text

    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, title in enumerate([*block.columns[: block.brief_columns], *[""] * bool(block.bars)]):
        grid.add_column(printable(title), justify="right" if index in block.figures else "left", overflow="fold")
    for index, row in enumerate(block.rows[: block.brief]):
        bar = ["#" * round(share * _BAR_WIDTH) for share in block.bars[index : index + 1]]
        cells = (*row[: block.brief_columns], *bar)
        grid.add_row(*(text.Text("\n".join(map(printable, lines(cell)))) for cell in cells))
    _console().print(grid)


def _line(text: str, style: str = "", indent: int = 0, lead: tuple[str, str] = ("", "")) -> None:
    text, opening = printable(text), printable(lead[0])
    if not (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        print(" " * indent + opening + text)
        return
    from rich.padding import Padding
    from rich.text import Text

    _console().print(Padding(Text.assemble((opening, lead[1]), (text, style)), (0, 0, 0, indent), expand=False))


def _console() -> "Console":
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # In a log or a pipe, wrapping only splits what someone will search for.
        console.width = 200
    return console
