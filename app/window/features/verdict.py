"""The verdict line, and notices of jobs that failed."""

from functools import partial
from typing import Any

from ....model.pinning import brief_pin_caution
from ....model.units import counted
from ....report.document import Run, Verdict
from ....report.runs import PLACING_STAGES
from ....runtime.results import is_out_of_reach
from ....widgets.dimension_editor import pin_title
from ....widgets.finding_content import ranked
from ....widgets.parts import Command
from ....widgets.text_view import show_text
from ...jobs.job import Job, JobFailure
from ..main_window import MainWindow
from ..pages import PAGES_OF_THE_WHOLE
from ..state import Selection

_LONGEST_CAUTION = 130
"""In characters: about what fits on one line of the banner."""
_VIEWS_OF_THE_RUN = ("graph", "passes", "performance")
"""The other views have a headline of their own."""


def install(window: MainWindow) -> None:
    update = partial(_show_verdict, window)
    window.state.changed.connect(update)
    window.refresh_requested.connect(update)
    window.page_changed.connect(lambda _: update())
    window.controller.analysis_ended.connect(update)
    window.controller.analysis_started.connect(update)
    window.controller.analysis_started.connect(lambda: window.notices.dismiss("failure"))
    window.state.request_changed.connect(lambda: window.notices.dismiss("failure"))
    window.controller.job_failed.connect(partial(_show_failure, window))


def _show_verdict(window: MainWindow) -> None:
    state, banner = window.state, window.verdict
    report, run = state.report, state.run
    is_of_the_run = window.view in _VIEWS_OF_THE_RUN and window.page not in PAGES_OF_THE_WHOLE
    window.notices.show_verdict(state.path is not None and is_of_the_run)
    if state.path is None:
        return
    if report is None:
        banner.show_message(f"Reading `{state.path.name}`…")
    elif run and run.verdict and not state.is_outdated:
        commands = _commands(window, run)
        verdict = run.verdict
        is_step_a_button = verdict.pin and state.has_model and not run.error
        is_checked = run.device != "cpu" and not run.error and run.accuracy and run.accuracy.verdict == "match"
        step = "" if is_step_a_button else verdict.next_step
        # After a failure, what to do next matters as much as the headline.
        shown, kept = (step, "") if run.error else ("", step)
        caution = verdict.pin_caution
        if len(caution) > _LONGEST_CAUTION and (brief := brief_pin_caution(report.model.dimensions, verdict.pin)):
            caution, kept = brief, _joined(caution, kept)
        advice = _joined(shown, caution)
        detail = _joined(verdict.detail, kept, "The outputs were checked, and match." * bool(is_checked))
        banner.show_message(verdict.text, verdict.level, advice, commands, detail)
    elif state.has_model and not state.provider:
        banner.show_message("Looking for this machine's best device…")
    elif window.controller.is_analysing:
        status = window.devices.status(state.provider)
        provider = (run and run.title) or (status and status.title) or "the provider"
        banner.show_message(f"Asking {provider} about {counted(len(report.graph.nodes), 'node')}…")
    elif run and run.error:
        banner.show_message(run.error.message, "bad", commands=_commands(window, run))
    elif report.model.problems:
        banner.show_message(report.model.problems[0], "bad")
    elif state.has_model:
        commands = [Command("Inspect again", window.controller.change_request)]
        if run and run.verdict:
            commands.append(Command("Undo the change", window.controller.undo_change))
            banner.show_message("What is shown is from before your last change.", "warning", commands=commands)
        else:
            banner.show_message("The inspection did not finish.", "warning", commands=commands)
    elif run and (serious := ranked(run)[""]):
        banner.show_message(serious[0].text, "warning", serious[0].advice)
    else:
        banner.show_message("This report has no verdict.")


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _commands(window: MainWindow, run: Run) -> list[Command]:
    state = window.state
    commands = _remedies(window, run.error.message) if run.error else []
    if run.error and state.report and run.error.message in state.report.model.problems:
        # The file is at fault, so there is nothing to work round or to report.
        return [*commands, Command("Reload", window.controller.reload)] if state.has_model else []
    if state.has_model and run.verdict and run.verdict.pin:
        commands.append(_pin_command(window, run.verdict))
    if run.error and run.error.node and state.graph and run.error.node in state.graph.node:
        commands.append(Command("Show the node", partial(window.reveal, Selection((run.error.node,)))))
    is_cut_short = run.error and run.error.kind != "error" and run.error.stage in PLACING_STAGES
    if (is_cut_short or is_out_of_reach(run.error)) and state.has_model:
        commands.append(Command("Inspect again", window.controller.change_request))
    return commands + [command for hook in window.hooks.verdict_buttons for command in hook(run)]


def _pin_command(window: MainWindow, verdict: Verdict) -> Command:
    sizes = verdict.pin
    pin = partial(window.hooks.offer_pins, sizes, verdict.pin_caution, window.controller.change_request)
    tip = ", ".join(f"{name} = {size}" for name, size in sizes.items())
    return Command(pin_title(sizes, verdict.pin_caution), pin, tip)


def _remedies(window: MainWindow, message: str) -> list[Command]:
    return [command for hook in window.hooks.remedies for command in hook(message)]


def _show_failure(window: MainWindow, job: Job[Any], failure: JobFailure) -> None:
    kept = " What was learnt so far is kept." if window.state.report else ""
    commands = _remedies(window, failure.message)
    if failure.detail:
        commands.append(Command("Details", partial(show_text, window, job.title, failure.detail)))
    if failure.kind == "cancelled":
        window.notify(f"Cancelled at “{failure.stage}”.{kept}", key="failure")
    elif failure.kind in ("crash", "bug"):
        window.notify(f"{failure.message} It was at “{failure.stage}”.{kept}", "bad", commands, key="failure")
    elif window.state.report is None or failure.message not in window.state.report.model.problems[:1]:
        window.notify(failure.message, "bad", commands, key="failure")
