"""The findings panel."""

from ....report.sections.placement import share_of_run
from ....widgets.findings_panel import FindingsPanel
from ..main_window import MainWindow
from ..pages import GRAPH_PAGE
from ..state import Selection


def install(window: MainWindow) -> None:
    state = window.state
    panel = FindingsPanel(lambda item: [command for hook in window.hooks.finding_buttons for command in hook(item)])
    shown: list[object] = []

    def helps() -> bool:
        # An accelerator's answer always has a summary, so its room is kept and the graph does not jump.
        is_awaited = window.controller.is_analysing and state.provider != "cpu"
        return window.view == GRAPH_PAGE and (is_awaited or not panel.is_empty)

    window.docks.add("findings", "Findings", panel, "left", helps)

    def update() -> None:
        report, run = state.report, state.run
        is_known = run is not None and run.verdict is not None
        placeholder = "" if is_known else "Working…" if window.controller.is_analysing else "Not inspected."
        # Rebuilding closes the lists that the user has opened, so it is left out when the findings are the same.
        model = report and report.model
        about = [placeholder, id(state.graph), model and (model.problems, model.warnings, model.faults)]
        about += [run.provider, run.error, run.summary, run.causes, run.findings, run.skipped] if run else []
        about += [share_of_run(run), run.verdict] if run else []
        if about != shown:
            shown[:] = about
            panel.show_run(report, run, placeholder)

    state.changed.connect(update)
    state.selection_changed.connect(lambda _: panel.show_selection(state.selection.nodes))
    window.controller.analysis_started.connect(update)
    window.controller.analysis_ended.connect(update)
    window.refresh_requested.connect(panel.update_commands)
    panel.nodes_chosen.connect(lambda nodes: window.reveal(Selection(tuple(nodes)), panel))
