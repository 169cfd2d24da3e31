"""The Run button, and all that shows a profile."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ....diagram.painting.colouring import Heat
from ....model.units import format_bytes, format_ms
from ....profiler.timing.kernel_groups import leaf_kernels, shares_by_node
from ....profiler.timing.results import SOURCE_TITLES, KernelTime, Timing
from ....report.document import Report, Run
from ....report.sections.memory import memory_section
from ....report.sections.timing import kernel_times
from ....widgets.details_panel import panel_section
from ....widgets.empty_state import Invitation
from ....widgets.parts import Command, Section
from ...jobs import tasks
from ..hooks import ColourMode
from ..main_window import MainWindow
from ..pages import GENERATION_PAGE
from ..run_choices import covers_the_folder, free_sizes, run_at_sizes, run_every_stage, run_profile
from ..state import Selection
from .idle_chores import import_then

if TYPE_CHECKING:
    from ....widgets.timing.panel import TimingPanel

_TOPS = "roofline.tops"
_UNRUNNABLE = ("predicted", "compiled")
_ORDER = 20
_VIEW = "performance"
_PAGES = {"timeline": 10, "latency": 15, "kernels": 20, "roofline": 30, "memory": 40, "sizes": 50}
_UNDER_TIMELINE = "kernels under the timeline"


def install(window: MainWindow) -> None:
    state = window.state

    def run(isolate: bool | None = None, page: str = _VIEW) -> None:
        run_every_stage(window, isolate)
        if page == _VIEW != window.view and covers_the_folder(state):
            page = window.pages.first_of(_VIEW)
        import_then("onnxscope.widgets.timing.timeline_panel", window, partial(window.pages.open, page))

    def verdict_buttons(shown: Run) -> list[Command]:
        is_ready = state.has_model and shown.summary and not shown.error and shown.evidence not in _UNRUNNABLE
        is_next = is_ready and not shown.timing and shown.verdict and shown.verdict.level == "good"
        is_next = is_next and not any(job.function is tasks.profile for job in window.controller.own_analyses())
        return [Command("Run", run, "Time it, and check its answers against the CPU")] if is_next else []

    def show_view(page: str) -> None:
        if state.has_model and not (state.run and state.run.timing):
            run(page=page)
        window.pages.open(page)

    def open_profile(paths: list[Path]) -> bool:
        if not any(path.suffix.lower() == ".json" for path in paths):
            return False
        from ....profiler.timing.ort_profile import looks_like_profile

        profile = next((path for path in paths if path.suffix.lower() == ".json" and looks_like_profile(path)), None)
        if profile is None:
            return False
        model = next((path for path in paths if path.suffix.lower() == ".onnx"), None)
        if model:
            window.controller.open(model)
        if state.has_model:
            window.controller.analyse("Reading the profile", tasks.open_profile, profile=profile)
            window.pages.open("timeline")
        else:
            window.notify(
                f"`{profile.name}` is a profile from ONNX Runtime. Drop it together with its model.", "warning"
            )
        return True

    tip = "Time the model, and check its answers against the CPU"
    window.commands.add("&Run", run, order=100, toolbar=300, icon="run", shortcut="Ctrl+R", tip=tip, needs="model")
    tip = "Also time every kernel on its own, however long that takes"
    window.commands.add("Run and time every kernel", partial(run, isolate=True), order=105, tip=tip, needs="model")
    window.hooks.verdict_buttons.append(verdict_buttons)
    window.hooks.details.append(partial(kernel_sections, window))
    window.hooks.openers.append(open_profile)
    window.hooks.views |= {page: partial(show_view, page) for page in ("timeline", _VIEW)}
    invitation = partial(_invitation, window, Command("Run", run))
    window.hooks.invitations |= dict.fromkeys(_PAGES, invitation)
    # A folder has pages about the whole, which one stage without times must not hide.
    window.hooks.invitations[_VIEW] = lambda: None if state.whole and _has_other_times(state.whole) else invitation()
    Panels(window)
    _add_graph_colours(window)


def _has_other_times(whole: Report) -> bool:
    return bool(whole.folder and (whole.generations or any(run.timing for run in whole.runs)))


def _invitation(window: MainWindow, start: Command) -> Invitation | None:
    run = window.state.run
    if run and run.timing:
        return None
    if window.controller.is_analysing or window.state.report is None:
        return Invitation("Working…", "The status bar says how far it has come.")
    if not window.state.has_model:
        return Invitation("No times in this report", "It was saved before the model was run.")
    if run and run.evidence in _UNRUNNABLE:
        return Invitation("It cannot run here", f"{run.title} can place the model, but cannot run it on this machine.")
    if run and run.error:
        return Invitation("The run failed", "The banner says why.", start)
    return Invitation("Not run yet", "Run the model to see where its time and memory go, kernel by kernel.", start)


def _time_title(timing: Timing) -> str:
    sources = {SOURCE_TITLES[each.source] for each in leaf_kernels(timing) if each.kind == "kernel"}
    known = ["emulated"] * timing.emulated + sorted(sources - {SOURCE_TITLES["host"]} or sources)
    return f"Time ({', '.join(known)})"


def _by_time(run: Run) -> Heat:
    assert run.timing
    return Heat(shares_by_node(run.timing, lambda kernel: kernel.time_ms), _time_title(run.timing), format_ms)


def _by_bytes(run: Run) -> Heat:
    assert run.timing
    return Heat(shares_by_node(run.timing, lambda kernel: kernel.bytes), "Bytes moved (from shapes)", format_bytes)


def _add_graph_colours(window: MainWindow) -> None:
    shown: Timing | None = None

    def show_time_shares() -> None:
        nonlocal shown
        timing = window.state.run.timing if window.state.run else None
        if timing is not shown:
            shown = timing
            times = shares_by_node(timing, lambda kernel: kernel.time_ms) if timing else None
            window.graph.set_times(times, "emulated time" if timing and timing.emulated else "kernel time")

    for name, title, heat in (("time", "Time", _by_time), ("bytes", "Bytes moved", _by_bytes)):
        window.graph.colour_modes[name] = ColourMode(title, lambda run: run.timing is not None, heat)
    window.state.changed.connect(show_time_shares)


def kernel_sections(window: MainWindow, selection: Selection) -> Iterator[Section]:
    if (run := window.state.run) is None or (timing := run.timing) is None:
        return
    wanted = set(selection.nodes)
    kernels = [each for each in timing.kernels if each.id == selection.kernel] or [
        each for each in leaf_kernels(timing) if each.kind == "kernel" and not wanted.isdisjoint(each.nodes)
    ]
    section = kernel_times(kernels, timing) if selection else memory_section(timing, run.device)
    known = window.state.graph.tensors if window.state.graph else {}
    yield panel_section(section, _ORDER, lambda tensor: tensor in known and window.reveal(Selection(tensor=tensor)))


class Panels:
    """The pages of the Performance view."""

    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._built: dict[str, TimingPanel] = {}
        for name, order in _PAGES.items():
            window.add_page(name, name.capitalize(), partial(self._build, name), inside=_VIEW, order=order)
        window.state.changed.connect(self._show_run)
        window.state.opened.connect(self._show_budget)
        window.state.selection_changed.connect(self._show_selection)
        window.page_changed.connect(lambda _: self._reveal())

    def _build(self, name: str) -> "TimingPanel":
        panel = self._built[name] = self._make(name)
        panel.kernels_chosen.connect(partial(self._choose, panel))
        self._show_budget()
        self._show_run()
        self._show_selection(None)
        return panel

    def _make(self, name: str) -> "TimingPanel":
        from ....widgets.timing import (
            kernel_panel,
            latency_panel,
            memory_panel,
            roofline_panel,
            sizes_panel,
            timeline_panel,
        )

        if name == "timeline":
            panel = timeline_panel.TimelinePanel()
            panel.budget.chosen.connect(self._set_budget)
            panel.add_below(self._build(_UNDER_TIMELINE))
            return panel
        if name == "roofline":
            panel, settings = roofline_panel.RooflinePanel(), self._window.settings
            panel.tops.setValue(settings.value(_TOPS, 0.0))
            panel.tops_changed.connect(partial(settings.store, _TOPS))
            return panel
        if name == "latency":
            panel = latency_panel.LatencyPanel()
            panel.pause_chosen.connect(partial(run_profile, self._window))
            return panel
        if name == "sizes":
            panel = sizes_panel.SizesPanel()
            panel.sizes_chosen.connect(partial(run_at_sizes, self._window, panel))
            return panel
        if name == "memory":
            panel = memory_panel.MemoryPanel()
            panel.of_the_whole.clicked.connect(lambda: self._window.show_page(GENERATION_PAGE))
            return panel
        return kernel_panel.KernelPanel()

    def _set_budget(self, budget_ms: float | None) -> None:
        if document := self._window.state.document:
            document.budget_ms = budget_ms
            self._window.controller.tabs.touch(document)
        for panel in self._built.values():
            panel.set_budget(budget_ms)

    def _show_budget(self) -> None:
        document = self._window.state.document
        for panel in self._built.values():
            panel.set_budget(document.budget_ms if document else None)

    def _show_run(self) -> None:
        state = self._window.state
        generations = (state.whole and state.whole.generations) or ()
        for panel in self._built.values():
            panel.set_timing(state.run.timing if state.run else None)
            panel.offer(free_sizes(state), state.has_model)
            panel.set_generated(any(each.provider == state.shown_provider and each.memory for each in generations))

    def _show_selection(self, source: object) -> None:
        selection = self._window.state.selection
        for panel in self._built.values():
            # A table keeps the rows that the user picked; plots have to be told what to mark.
            if panel is not source or panel not in map(self._built.get, ("kernels", _UNDER_TIMELINE)):
                panel.set_selection(selection.nodes, selection.kernel)

    def _reveal(self, source: object = None) -> None:
        for panel in self._built.values():
            if panel.isVisible() and panel.timing and panel is not source:
                panel.reveal_selection()

    def _choose(self, panel: "TimingPanel", kernels: list[KernelTime]) -> None:
        nodes = tuple(dict.fromkeys(node for kernel in kernels for node in kernel.nodes))
        self._window.state.select(Selection(nodes, kernel=kernels[0].id if len(kernels) == 1 else None), panel)
        self._reveal(panel)
