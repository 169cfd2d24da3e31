"""The pages of the Performance view that are about a whole folder, and the way from a wrong token to its node."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from .....model.folders.results import Phase, StageName, stage_of
from .....profiler.generation.results import Generation, PipelineTime, TokenAgreement
from .....widgets.empty_state import Invitation
from .....widgets.parts import Command
from ....workspace.stages import is_tied_to_stage, nearest_stage
from ...main_window import MainWindow
from ...pages import GENERATION_PAGE, PIPELINE_PAGE
from ...run_choices import covers_the_folder, run_every_stage, run_profile, shown_pause
from ...state import Selection

if TYPE_CHECKING:
    from .....widgets.folder.generation_panel import GenerationPanel, PipelinePanel

_VIEW, _NOTICE = "performance", "tokens differ"


class Generating:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._generation_panel: GenerationPanel | None = None
        self._pipeline_panel: PipelinePanel | None = None
        self._told: TokenAgreement | None = None
        state, hooks = window.state, window.hooks
        window.add_page(GENERATION_PAGE, "Generation", self._build_generation, inside=_VIEW, order=5)
        window.add_page(PIPELINE_PAGE, "Pipeline", self._build_pipeline, inside=_VIEW, order=5)
        hooks.offered[GENERATION_PAGE] = lambda: bool(state.folder and state.folder.generates_text)
        hooks.offered[PIPELINE_PAGE] = lambda: bool(state.folder and state.folder.kind == "diffusion")
        hooks.invitations[GENERATION_PAGE] = lambda: None if self._generation else self._invitation("generate")
        hooks.invitations[PIPELINE_PAGE] = lambda: (
            None if self._pipeline else self._invitation("add up an image's time")
        )
        self._only = window.commands.add("Run this stage only", self._run_stage, order=101, shortcut="Ctrl+Shift+R")
        state.changed.connect(self._update)

    @property
    def _generation(self) -> Generation | None:
        state = self._state
        found = state.whole.generations or () if state.whole else ()
        return next((each for each in found if each.provider == state.shown_provider), None)

    @property
    def _pipeline(self) -> PipelineTime | None:
        state = self._state
        found = state.whole.pipelines or () if state.whole else ()
        return next((each for each in found if each.provider == state.shown_provider), None)

    def _invitation(self, doing: str) -> Invitation:
        state = self._state
        if self._window.controller.is_analysing:
            return Invitation("Working…", "Each stage is timed first. The status bar says how far it has come.")
        if not state.has_model:
            return Invitation("No times in this report", "It was saved before the whole folder was run.")
        if state.run and state.run.evidence in ("predicted", "compiled"):
            return Invitation("It cannot run here", f"{state.run.title} can place the parts, but cannot run them here.")
        if not covers_the_folder(state):
            return Invitation("Only this stage can run", "Its input files or forced nodes mean nothing to the others.")
        run = Command("Run", partial(run_every_stage, self._window))
        return Invitation("Not run as a whole yet", f"Run the folder to time every stage, and to {doing}.", run)

    def _run_stage(self) -> None:
        run_profile(self._window, shown_pause(self._state))
        self._window.show_page("timeline")

    def _build_generation(self) -> "GenerationPanel":
        from .....widgets.folder.generation_panel import GenerationPanel

        self._generation_panel = GenerationPanel()
        self._update()
        return self._generation_panel

    def _build_pipeline(self) -> "PipelinePanel":
        from .....widgets.folder.generation_panel import PipelinePanel

        self._pipeline_panel = PipelinePanel()
        self._update()
        return self._pipeline_panel

    def _update(self) -> None:
        state, generation, pipeline = self._state, self._generation, self._pipeline
        self._only.setVisible(bool(state.folder and state.folder.stages[1:] and state.has_model))
        device = state.run.device if state.run else "cpu"
        if generation and self._generation_panel:
            self._generation_panel.show_generation(generation, device)
            self._generation_panel.set_commands([*self._to_the_node(generation), *self._timelines()])
        if pipeline and self._pipeline_panel:
            self._pipeline_panel.show_pipeline(pipeline, device)
        # Each stage can be right on its own, so no verdict says this.
        wrong = generation.agreement if generation and generation.agreement else None
        wrong = wrong if wrong and wrong.verdict == "differs" else None
        if wrong != self._told:
            self._told = wrong
            self._window.notices.dismiss(_NOTICE)
            if wrong and generation:
                self._window.notify(wrong.text, "bad", self._to_the_node(generation), _NOTICE)

    def _timelines(self) -> Iterator[Command]:
        whole = self._state.whole
        runs = [run for run in whole.runs if run.timing and run.provider == self._state.shown_provider] if whole else []
        for phase in ("prefill", "decode"):
            if stages := [stage_of(run) for run in runs if run.phase == phase]:
                if is_tied_to_stage(self._state.request) and stages[-1] != self._state.stage:
                    continue  # Another stage is shown without this one's input files, and so without these times.
                yield Command(f"{phase.capitalize()} timeline", partial(self._show_timeline, stages[-1]))

    def _show_timeline(self, stage: StageName) -> None:
        self._window.controller.show_stage(stage)
        self._window.show_page("timeline")

    def _to_the_node(self, generation: Generation) -> list[Command]:
        if not ((agreement := generation.agreement) and agreement.part and agreement.node):
            return []
        phase: Phase = agreement.phase or ("decode" if agreement.first_divergent_step else "prefill")
        return [Command("Show the node", partial(self._show_node, agreement.part, phase, agreement.node))]

    def _show_node(self, part: str, phase: Phase, node: str) -> None:
        state = self._state
        if state.folder:
            self._window.controller.show_stage(nearest_stage(state.folder, part, phase, state.stage))
        if state.graph and state.stage[0] == part and node in state.graph.node:
            self._window.show_in_graph(Selection((node,)))
