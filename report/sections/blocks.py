"""What a section is made of. All of it is text, never markup; in a sentence, names stand between backticks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Generic, Literal, TypeVar

Tone = Literal["plain", "good", "warning", "bad", "note", "advice"]
Cell = str | tuple[str, ...]
"""A tuple is a cell of several lines."""
Row = TypeVar("Row")

UNKNOWN = "–"
MOST_ROWS = 200
"""No medium shows more of one list or table, so no more need be built."""


@dataclass
class Block:
    detail: bool = field(default=False, kw_only=True)
    """The terminal leaves it out."""


@dataclass
class Sentence(Block):
    text: str
    tone: Tone = "plain"
    headline: bool = False


@dataclass
class Code(Block):
    text: str
    language: str = "text"


@dataclass
class Listing(Block, Generic[Row]):
    rows: Sequence[Row]
    brief: int = field(default=MOST_ROWS, kw_only=True)
    """How many rows the terminal shows."""
    total: int = field(default=0, kw_only=True)
    """How many there are, where not all were built."""

    def rest(self, shown: int) -> str:
        """What to say after the first `shown` rows."""
        count = max(self.total, len(self.rows)) - shown
        return f"{count:,} more in the JSON report." if count > 0 else ""


@dataclass
class Fact:
    label: str
    text: str
    note: str = ""
    tensor: str | None = None
    """The id of the tensor that `text` names."""

    @property
    def with_note(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


class Facts(Listing[Fact]):
    """Names with their values. Neighbours with one label are a list."""

    def in_a_line(self) -> str:
        groups = groupby(self.rows[: self.brief], lambda fact: fact.label)
        return " ".join(f"{label}: {', '.join(fact.with_note for fact in group)}." for label, group in groups)


@dataclass
class Item:
    """A problem, or a change that cures one."""

    text: str
    code: str = ""
    tone: Tone = "plain"
    tag: str = ""
    nodes: str = ""
    notes: Sequence[Sentence] = ()

    @property
    def mark(self) -> str:
        return ", ".join(filter(None, (self.code, self.tag)))


@dataclass
class Items(Listing[Item]):
    numbered: bool = False


@dataclass
class Table(Listing[Sequence[Cell]]):
    columns: Sequence[str]
    figures: Sequence[int] = ()
    """The columns that are aligned to the right."""
    bars: Sequence[float] = ()
    """For each row, a share to draw beside it."""
    tensors: Sequence[str] = ()
    """For each row, the id of the tensor that its first cell names."""
    brief_columns: int | None = None
    """How many columns the terminal has room for."""

    def as_facts(self) -> list[Fact]:
        """For a place too narrow for columns: each row's first cell, with the others in its note."""
        notes = (zip(self.columns[1:], row[1:], strict=True) for row in self.rows)
        texts = (
            ", ".join(f"{title[:1].lower()}{title[1:]} {cell}".strip() for title, cell in note if cell)
            for note in notes
        )
        tensors = self.tensors or [None] * len(self.rows)
        rows = zip(self.rows, texts, tensors, strict=True)
        return [Fact("", str(row[0]), text, tensor) for row, text, tensor in rows]


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]
    """Empty ones are dropped, so that a part can list all that it might say."""
    tag: str = ""
    """How it is known, such as `predicted`."""
    detail: bool = False
    """The terminal leaves it out."""

    def __post_init__(self) -> None:
        self.blocks = [each for each in self.blocks if getattr(each, "rows", None) or getattr(each, "text", None)]


def facts(values: dict[str, object], detail: bool = False) -> Facts:
    """Of those values that are not empty."""
    return Facts([Fact(label, str(value)) for label, value in values.items() if value], detail=detail)


def sentences(tone: Tone, *texts: str) -> list[Sentence]:
    return [Sentence(text, tone) for text in texts if text]


def lines(cell: Cell) -> tuple[str, ...]:
    return (cell,) if isinstance(cell, str) else cell
