"""The chosen step's changes, and the fusion headroom."""

from PySide6.QtWidgets import QTabWidget

from ...compiler.passes.history import ENDINGS, History
from ...compiler.passes.results import NodeChange, PassAnalysis
from ...model.graph import Graph
from ...report.sections.blocks import Facts
from ...report.sections.passes import chains_table, group_changes, headroom_totals, nominal_note
from .lists import ChoiceList, Entry

_MOST_OF_A_KIND = 40


class PassPanel(QTabWidget):
    """`changes` chooses lists of `NodeChange`, and `chains` lists of the file's nodes."""

    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.changes = ChoiceList(("Change", "Times"))
        self.chains = ChoiceList(("Chain that could be one kernel", "Saves", "Share"))
        self.addTab(self.changes, "Changes")
        self.addTab(self.chains, "Fusion headroom")

    def show_step(self, history: History, stage: int) -> None:
        if not stage:
            self.changes.show_entries("Choose a step to see what ONNX Runtime removed, added and merged.", [])
            return
        step, before, after = history.steps[stage - 1], history.stage(stage - 1).graph, history.stage(stage).graph
        entries = [
            Entry(
                (group.title, f"{len(group.changes):,}"),
                group.changes,
                [_entry(change, before, after) for change in group.changes[:_MOST_OF_A_KIND]],
            )
            for group in group_changes(step, before, after)
        ]
        self.changes.show_entries("" if entries else "No node changed.", entries)

    def show_headroom(self, analysis: PassAnalysis | None) -> None:
        headroom = analysis.headroom if analysis else None
        self.setTabEnabled(self.indexOf(self.chains), headroom is not None)
        if analysis and headroom:
            totals = " ".join(each.in_a_line() for each in headroom_totals(headroom).blocks if isinstance(each, Facts))
            rows = zip(chains_table(headroom).rows, headroom.chains, strict=True)
            entries = [Entry([*map(str, row)], chain.nodes) for row, chain in rows if chain.bytes_saved]
            self.chains.show_entries(f"Estimated bytes moved. {totals}{nominal_note(analysis)}", entries)


def _entry(change: NodeChange, before: Graph, after: Graph) -> Entry:
    if change.kind in ENDINGS:
        return Entry((before.label(change.before[0]), ""), [change])
    members = change.before[:_MOST_OF_A_KIND] if len(change.before) > 1 else []
    rows = [
        Entry((f"{before.node[each].op_type}  {before.label(each)}", ""), [NodeChange("removed", [each])])
        for each in members
    ]
    return Entry((after.label(change.after), ""), [change], rows)
