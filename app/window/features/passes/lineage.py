"""The details panel's account of what became of the selection, and of where a kernel came from."""

from functools import partial

from .....compiler.passes.history import History
from .....compiler.passes.results import NodeChange
from .....model.units import counted
from .....report.sections.passes import fate_text
from .....widgets.parts import Command, Row, Section
from ...main_window import MainWindow
from ...state import Selection
from .replay import Replay
from .scrubbing import Scrubbing

_ORDER = 15
_MOST_NODES = 2000
_MOST_ROWS = 12


class Lineage:
    def __init__(self, window: MainWindow, replay: Replay, scrubbing: Scrubbing) -> None:
        self._window, self._replay, self._scrubbing = window, replay, scrubbing

    def sections(self, selection: Selection) -> list[Section]:
        state, history = self._window.state, self._replay.history
        if not (selection.nodes or selection.kernel) or state.run is None:
            return []
        if history is None:
            replay = Command("Replay the passes", self._scrubbing.open, "See which pass did what to it")
            can_replay = state.has_model and state.run.summary and not self._replay.is_running
            return [Section("Lineage", commands=[replay], order=_ORDER + 35)] if can_replay else []
        if not selection.nodes:
            return self._inserted(history, selection.kernel or "")
        return self._fates(history, selection.nodes[:_MOST_NODES], is_complete=state.run.pass_analysis is not None)

    def _fates(self, history: History, nodes: tuple[str, ...], is_complete: bool) -> list[Section]:
        found: dict[tuple[int, str], dict[int, NodeChange]] = {}
        for node in nodes:
            for event in history.events(node):
                change = event.change
                text = fate_text(change, history.stage(event.step).graph)
                if change.kind in ("removed", "folded"):  # One such change stands for all that the step took away.
                    change = NodeChange(change.kind, history.stage(event.step - 1).nodes_for([node]))
                found.setdefault((event.step, text), {})[id(change)] = change
        rows = [
            Row(
                "",
                history.steps[step - 1].name,
                partial(self._scrubbing.show_change, step, list(changes.values())),
                text,
            )
            for (step, text), changes in sorted(found.items())[:_MOST_ROWS]
        ]
        text = "" if rows or not is_complete else f"No pass changes {'it' if len(nodes) == 1 else 'them'}."
        return [Section("Lineage", rows, text, order=_ORDER)] if rows or text else []

    def _inserted(self, history: History, node: str) -> list[Section]:
        stages = (history.stage(number) for number in (self._scrubbing.number, len(history.steps)))
        stage = next((each for each in stages if node in each.inserted), None)
        if stage is None:
            return []
        insertion, graph = stage.inserted[node], history.graph
        step = history.steps[insertion.step - 1]
        rows = [
            Row("Operator", stage.graph.node[node].op_type),
            Row("Inserted by", step.name, partial(self._go_to, insertion.step), step.description),
        ]
        because = [each for each in insertion.because if each in graph.node]
        rows += [
            Row("For", graph.label(each), partial(self._window.reveal, Selection((each,))), graph.node[each].op_type)
            for each in because[:_MOST_ROWS]
        ]
        rest = len(because) - _MOST_ROWS
        return [Section("Lineage", rows, f"and {counted(rest, 'other node')}" if rest > 0 else "", order=_ORDER)]

    def _go_to(self, step: int) -> None:
        self._scrubbing.open()
        self._scrubbing.go_to(step)
