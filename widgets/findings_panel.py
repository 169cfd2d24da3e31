"""The findings of a run, worst first, with the harmless ones apart."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from ..compiler.results import Finding
from ..model.graph import Graph
from ..model.units import counted
from ..report.document import Report, Run
from ..report.sections.blocks import Sentence
from ..report.sections.placement import share_of_run
from .finding_card import FindingCard
from .finding_content import CardContent, Item, content_of, failure_content, ranked
from .layouts import vbox
from .parts import (
    Command,
    clear_layout,
    command_button,
    make_timer,
    plain_label,
    sentence_label,
    side_panel_size,
)
from .share_bar import ShareBar
from .text_view import show_text

_FIRST_CARDS = 20
_CARDS_PER_TURN = 2


class FindingsPanel(QScrollArea):
    nodes_chosen = Signal(list)

    def __init__(self, commands_for: Callable[[Item], Iterable[Command]]) -> None:
        super().__init__(widgetResizable=True)
        self.setMinimumWidth(220)
        self.cards: list[FindingCard] = []
        self._commands_for = commands_for
        self._offered: list[tuple[Item, list[Command]]] = []
        self._report: Report | None = None
        self._run: Run | None = None
        self._placeholder = ""
        self._selected: Sequence[str] = ()
        self._most = _FIRST_CARDS
        self._waiting = iter(())
        self._filling = make_timer(self, self._fill)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._layout = vbox(spacing=6)
        self.setWidget(content := QWidget())
        vbox(self._layout, on=content, margins=(10, 10, 8, 8)).addStretch(1)

    def sizeHint(self) -> QSize:
        return side_panel_size(self)

    def show_run(self, report: Report | None, run: Run | None, placeholder: str = "") -> None:
        """`placeholder` stands in for the findings while there are none yet."""
        self._report, self._run, self._placeholder, self._most = report, run, placeholder, _FIRST_CARDS
        self._rebuild()

    @property
    def is_empty(self) -> bool:
        """Whether it would only repeat the verdict, or the placeholder."""
        return self._report is None or not (_has_summary(self._run) or _has_cards(self._report, self._run))

    def update_commands(self) -> None:
        """Rebuilding closes the lists that the user has opened, so it is done only if a button has changed."""

        def looks(commands: Iterable[Command]) -> list[tuple[str, str, bool]]:
            return [(command.text, command.tip, command.enabled) for command in commands]

        if any(looks(commands) != looks(self._commands_for(item)) for item, commands in self._offered):
            self._rebuild()

    def show_selection(self, nodes: Sequence[str]) -> None:
        self._selected = nodes
        for card in self.cards:
            card.set_current(self._holds_selection(card.content))

    def _holds_selection(self, content: CardContent) -> bool:
        if len(self._selected) == 1:
            return self._selected[0] in content.nodes or self._selected[0] in content.downstream
        return bool(self._selected) and list(self._selected) == list(content.nodes)

    def _rebuild(self) -> None:
        clear_layout(self._layout)
        self.cards, self._offered = [], []
        self._waiting = iter(self._widgets(self._report, self._run) if self._report else ())
        self._filling.start()
        self._fill()

    def _fill(self) -> None:
        for _ in range(_CARDS_PER_TURN):
            if (widget := next(self._waiting, None)) is None:
                self._filling.stop()
                break
            self._layout.addWidget(widget)
            widget.show()
        # Left to itself, Qt makes room some turns later, and squeezes the cards into the old height until then.
        QApplication.sendEvent(self, QEvent(QEvent.Type.LayoutRequest))

    def _show_more(self) -> None:
        self._most *= 3
        self._rebuild()

    def _contents(
        self, report: Report, run: Run | None, most: int | None
    ) -> Iterator[CardContent | Sentence | str | int]:
        """The cards in order. Text is a heading, and a number is the length of a list that was cut at `most`."""
        for problem in report.model.problems[:most]:
            yield CardContent("The model cannot run", problem, "bad")
        for fault in report.model.faults[:most]:
            severity = "error" if fault.breaks_run else "warning"
            yield self._content(Finding(fault.code, fault.code, fault.text, fault.advice, severity, fault.nodes), run)
        if run and (error := run.error) and error.message not in report.model.problems:
            details = Command("Provider's message", lambda: show_text(self, run.title or run.provider, error.detail))
            yield failure_content(error, [details] if error.detail else [])
        for warning in report.model.warnings[:most]:
            yield CardContent("The run may fail", warning, "warning")
        groups = ranked(run) if run else {}
        if not _has_cards(report, run):
            yield Sentence(self._placeholder or (run.verdict.text if run and run.verdict else ""))
        for title, items in groups.items():
            if title and items:
                yield title
            yield from (self._content(item, run) for item in items[:most])
            if most and len(items) > most:
                yield len(items)
        if run and run.skipped:
            yield "Skipped because something failed"
            yield from (CardContent(each.analysis, each.reason, "warning") for each in run.skipped)

    def _content(self, item: Item, run: Run | None) -> CardContent:
        commands = list(self._commands_for(item))
        self._offered.append((item, commands))
        return content_of(item, run, commands)

    def _widgets(self, report: Report, run: Run | None) -> Iterable[QWidget]:
        if run and _has_summary(run):
            yield from _summary(run)
        for each in self._contents(report, run, self._most):
            match each:
                case CardContent():
                    yield self._card(each, report.graph)
                case Sentence():
                    yield sentence_label(each.text, muted=True)
                case str():
                    yield _heading(each)
                case int():
                    yield command_button(Command(f"Show more of the {each:,}", self._show_more))

    def _card(self, content: CardContent, graph: Graph) -> FindingCard:
        card = FindingCard(content, graph)
        card.set_current(self._holds_selection(content))
        card.nodes_chosen.connect(self.nodes_chosen)
        card.copy_all_requested.connect(self._copy_all)
        self.cards.append(card)
        return card

    def _copy_all(self) -> None:
        if report := self._report:
            contents = (each for each in self._contents(report, self._run, None) if isinstance(each, CardContent))
            QApplication.clipboard().setText("\n\n".join(each.as_text(report.graph) for each in contents))


def _has_cards(report: Report, run: Run | None) -> bool:
    model = report.model
    of_the_run = run and (run.error or run.skipped or any(ranked(run).values()))
    return bool(model.problems or model.faults or model.warnings or of_the_run)


def _has_summary(run: Run | None) -> bool:
    return bool(run and run.summary and run.device != "cpu")


def _heading(title: str) -> QWidget:
    heading = plain_label(title, muted=True, bold=True, wrap=True)
    heading.setContentsMargins(0, 8, 0, 0)
    return heading


def _summary(run: Run) -> Iterable[QWidget]:
    summary, device = run.summary, run.device.upper()
    assert summary
    share, words = share_of_run(run)
    yield plain_label(words, bold=True, wrap=True)
    yield ShareBar(share)
    parts = [f"{counted(summary.device_nodes, 'node')} on the {device}"]
    others = (
        (summary.slow_nodes, "of them on a slow path"),
        (summary.fallback_nodes, "fallen back"),
        (summary.host_nodes, "shape arithmetic"),
        (summary.removed_nodes, "folded away"),
        (summary.skipped_nodes, "in the branch not taken"),
    )
    parts += [f"{count:,} {what}" for count, what in others if count]
    if summary.device_partitions > 1:
        parts.append(counted(summary.device_partitions, "partition"))
    counts = plain_label(muted=True, wrap=True)
    counts.setText("\u00a0· ".join(part.replace(" ", "\u00a0") for part in parts))
    counts.setContentsMargins(0, 0, 0, 4)
    yield counts
