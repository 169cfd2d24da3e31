"""The pause and the sizes to run with. They are kept only in the profile on screen, which the next run repeats."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ...model.errors import InputError
from ...workflows.request import SizeLists
from ..jobs import tasks
from ..workspace.stages import at_stage, is_tied_to_stage
from .main_window import MainWindow
from .state import State

if TYPE_CHECKING:
    from ...widgets.timing.sizes_panel import SizesPanel


def shown_pause(state: State) -> float | None:
    timing = state.run.timing if state.run else None
    return timing.paused.pause_ms if timing and timing.paused else None


def _shown_sizes(state: State) -> dict[str, list[int]]:
    """By the name under which each dimension was asked for."""
    ran = state.run.timing.sizes if state.run and state.run.timing else []
    return {name: [each.sizes[name] for each in ran if name in each.sizes] for name in ran[0].sizes} if ran else {}


def run_profile(window: MainWindow, pause_ms: float | None, isolate: bool | None = None) -> None:
    sizes = {} if window.state.is_outdated else _shown_sizes(window.state)
    window.controller.analyse("Running", tasks.profile, isolate=isolate, pause_ms=pause_ms, sizes=sizes)


def covers_the_folder(state: State) -> bool:
    """Whether Run takes every stage. The input files of the first one are the prompt, or the sound, for them all."""
    if not (state.folder and state.folder.stages):
        return False
    is_first = state.stage == state.folder.stages[0] and not state.request.settings.force_cpu
    return is_first or not is_tied_to_stage(state.request)


def run_every_stage(window: MainWindow, isolate: bool | None = None) -> None:
    """A folder also generates. A pause and lists of sizes are for one stage, and are left to its own pages."""
    window.controller.follow_file()
    if covers_the_folder(window.state) or (window.state.whole is None and window.state.request.model.is_dir()):
        window.controller.analyse("Running", tasks.profile, at_stage(window.state.request, ("", None)), isolate=isolate)
    else:
        run_profile(window, shown_pause(window.state), isolate)


def free_sizes(state: State) -> SizeLists:
    dimensions = state.report.model.dimensions if state.report else []
    free = {each.name: [each.value] for each in dimensions if each.source not in ("pinned", "inputs", "derived")}
    return free | _shown_sizes(state)


def run_at_sizes(window: MainWindow, panel: "SizesPanel", lists: SizeLists) -> None:
    state = window.state
    # A size that was left as it was stays a guess, or whatever it was.
    changed = {name: sizes for name, sizes in lists.items() if state.run and sizes != [state.run.sizes.get(name)]}
    try:
        before = state.request.run_dims
        own = replace(state.request, run_dims=state.own_sizes(before)).at_first_sizes(changed).run_dims
    except InputError as error:
        panel.say(str(error))
        return
    pause_ms = shown_pause(state)
    if own != state.own_sizes(before):
        window.controller.change_request(run_dims=state.with_own_sizes(before, own))
    window.controller.analyse("Running", tasks.profile, pause_ms=pause_ms, sizes=changed)
