"""The parts that a model was split into."""

from collections.abc import Iterator

from ...model.units import counted, listed
from ..document import Report
from ..splitting import Part
from .blocks import Item, Items, Section, Sentence, sentences

ORDER = 35


def for_report(report: Report) -> Iterator[Section]:
    if splitting := report.splitting:
        tone = "bad" if not splitting.parts else "warning" if splitting.error is None else "good"
        parts = Items([_item(part) for part in splitting.parts], numbered=True)
        yield Section("Split", [Sentence(splitting.text, tone, headline=True), parts])


def _item(part: Part) -> Item:
    takes, gives = (listed([f"`{name}`" for name in names], 6) for names in (part.inputs, part.outputs))
    placed = (f"{provider}: {text}" for provider, text in part.verdicts.items())
    notes = [*sentences("note", f"It takes {takes or 'nothing'}, and gives {gives}."), *sentences("plain", *placed)]
    return Item(f"`{part.file}` has {counted(part.nodes, 'node')}. {part.when}".strip(), notes=notes)
