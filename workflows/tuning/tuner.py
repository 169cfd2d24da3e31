"""Make a model as fast as it can be on the first provider, and hand over the code that runs it so."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...compiler.rewrites.editing.checks import Refusal
from ...compiler.rewrites.results import Attempt, FixChoices, Offer
from ...compiler.rewrites.rewrite import Problem, all_rewrites
from ...compiler.rewrites.rules.pin_dimensions import PinDimensions
from ...compiler.tuning.results import TuneChoices
from ...model.errors import InputError
from ...model.folders.results import folder_of
from ...model.shapes import with_dimensions
from ...report.document import Report
from ...runtime.results import MachineError
from ...runtime.session_code import LANGUAGES
from ...runtime.skipping import collecting_skips, skipping
from ...runtime.worker.values import Values
from ..analysis import Analysis
from ..fixing import check_model_output, prepare_judging, write_model
from ..folders.config_steps import with_a_working_cache
from ..folders.mending import NewFolder, at_every_phase, parts_to_change, pins_for
from ..request import Observer, Request, check_max_error
from ..runs import Workload
from ..same_inputs import SameInputs
from ..search.candidates import Candidate, Health
from ..search.judging import Judge, input_shapes
from ..search.loop import Search, as_asked
from ..search.repairs import Repairs
from ..search.step_ids import require_known_steps
from . import precompiling
from .account import Account
from .folders import NOT_COMPILED, folder_obstacle, joined, unless_prefill_suffers
from .move import Move, Start, moves_from
from .pinning import pinning_offer
from .speed import Speed

_MOST_SAMPLES = 12
_NEEDS_OUTPUT = "it changes the model, so it needs -o"


def tune(
    request: Request,
    observer: Observer | None = None,
    output: Path | None = None,
    choices: TuneChoices | None = None,
    draft: Path | None = None,
) -> Report:
    """The report's run is that of the original, and its `tuning` tells what was changed.

    The changed model goes to `output`, and without its weights to `draft`, from which `save_draft` can make it later.
    Neither is written if the model needs no change, and with neither only settings are tried. A cancel after a step
    was kept writes the best so far. For a folder, `output` is a new folder, and `draft` is still one file.
    """
    choices = choices or TuneChoices()
    deadline, may_edit = time.monotonic() + choices.seconds, bool(output or draft)
    _require_valid(request, choices)
    check_max_error(choices.max_error or 0, observer)
    choices = replace(choices, max_error=choices.max_error or None)  # Even exact steps round otherwise.
    request = at_every_phase(request)
    # Where the file may change, pinning is a step like any other. Otherwise the code pins.
    unpinned = replace(request, dims={}, run_dims=request.run_dims | request.dims) if may_edit else request
    workload, data = _inputs(request, unpinned, choices.data) if choices.data else (None, [])
    with Analysis(unpinned, observer, workload) as analysis:
        deadline += analysis.waited_s
        folder = analysis.folder and NewFolder(analysis, FixChoices(skip=choices.skip), output, draft)
        parts = [(phases, pins_for(phases[0], request)) for phases in parts_to_change(analysis, "tuned")]
        analysis.report.sources.paths += [str(choices.data.absolute())] if choices.data else []
        if output and not folder:
            check_model_output(output, analysis.report.sources.paths)
        tuners: list[_Tuner] = []
        is_complete = False

        def account(written: str = "") -> None:
            for tuner in tuners:
                if folder:
                    folder.take(tuner.stage, tuner.account.result)
            found = [(tuner.stage.request.part, tuner.account.tuning()) for tuner in tuners]
            found[0][1].output, found[0][1].is_complete = written, is_complete
            has_decoder = any(phases[0].request.phase == "decode" for phases, _ in parts)
            analysis.report.tuning = joined(found, folder, has_decoder) if folder else found[0][1]

        def publish() -> None:
            account()
            analysis.publish()

        try:
            for index, (phases, pins) in enumerate(parts):
                runs = [each.add_run(each.targets[0]).place().require_machine() for each in phases]
                judge = Judge(phases[0], runs, [])
                if judge.analysis.model.info.problems:
                    return analysis.report
                # The main part gets half of the time that is left, as does each later one but the last.
                until = deadline - (deadline - time.monotonic()) / 2 * (index + 1 < len(parts))
                own = Account(judge, choices, None if folder else output)
                tuners.append(_Tuner(judge, choices, own, may_edit, until, publish))
                tuners[-1].search(pins, data)
                own.is_complete = True
            is_complete = True
        except (KeyboardInterrupt, MachineError) as stop:
            if not any(tuner.account.result.parent for tuner in tuners):
                raise
            analysis.note_stop(stop)
        account()
        account(folder.write() if folder else write_model(tuners[0].account.result, output, draft))
        if is_complete:
            analysis.publish()
        return analysis.report


class _Tuner:
    def __init__(
        self,
        judge: Judge,
        choices: TuneChoices,
        account: Account,
        may_edit: bool,
        deadline: float,
        on_change: Callable[[], None],
    ) -> None:
        self._judge, self._choices, self._may_edit, self._deadline = judge, choices, may_edit, deadline
        self.account, self.stage, self._on_change = account, judge.analysis, on_change
        skip = [*choices.skip, *(() if may_edit else (*all_rewrites(), "keep-on-cpu"))]
        self._fix_choices = FixChoices(allow_approximate=choices.max_error is not None, skip=skip)
        judge.fidelity.most_drift = choices.max_error or 0.0

    def search(self, pins: dict[str, int], data: list[Values]) -> None:
        judge, account = self._judge, self.account
        repairs = Repairs(judge, self._fix_choices)
        if obstacle := prepare_judging(judge, repairs, data):
            account.obstacle = obstacle
            return
        run_dims = {name: size for name, size in self.stage.request.run_dims.items() if name not in pins}
        pinned = input_shapes(with_dimensions(judge.original.model, pins, run_dims, self.stage.workload.supplied))
        first = with_a_working_cache(judge, self._fix_choices, repairs.result)
        if pinned != input_shapes(judge.original.model):
            first = as_asked(judge, self._fix_choices, first, PinDimensions.name, Problem("asked", shapes=pinned))
        fixing = Search(judge, self._fix_choices, first, deadline=self._deadline)
        self._publish(first)
        account.sound = sound = fixing.improve(first, self._publish)
        self._publish(sound)
        start = Start(judge, sound, self._fix_choices, self._choices.max_error, self._deadline)
        moves = moves_from(start) if start.subject.health == Health.RIGHT else []
        moves = [move for move in moves if not account.leave_out(move.id, move.text, self._obstacle(move))]
        if start.subject.run.evidence == "hardware" and start.subject.health == Health.RIGHT:
            with collecting_skips(judge.original.runs[0].run.skipped), skipping("Timing other ways to run"):
                self._speed_up(start, moves)
        if start.provider.compiles and start.subject.health == Health.RIGHT:
            self._precompile(start)
        if self._may_edit and not account.offers:
            account.offers = [offer for offer in fixing.offers(sound) if _only_pins(offer)]

    def _speed_up(self, start: Start, moves: list[Move]) -> None:
        account, progress = self.account, self._judge.analysis.observer.progress
        progress(f"Timing on {start.subject.run.title}")
        account.speed = speed = Speed(start, moves, self._choices.keep)
        self._publish(start.candidate)
        best = Search(self._judge, start.choices, start.candidate, speed, math.inf).improve(
            start.candidate, self._publish
        )
        for move in speed.plan.never_tried():
            account.leave_out(move.id, move.text, "the time was up before its turn; raise --time-limit")
        progress("Timing the result against the original")
        account.conclude(unless_prefill_suffers(start, speed, best))
        self._publish(account.best)
        if self._may_edit and speed.has_time and (offer := pinning_offer(start, speed, account.best)):
            account.offers = [offer]

    def _precompile(self, start: Start) -> None:
        account, step = self.account, precompiling.STEP
        obstacle = "you left it out" if step in self._choices.skip else "" if self._may_edit else _NEEDS_OUTPUT
        if account.leave_out(step, precompiling.TEXT, NOT_COMPILED if self.stage.folder else obstacle):
            return
        try:
            account.compiled = precompiling.precompile(self._judge, account.best, bool(start.subject.run.accuracy))
        except Refusal as refusal:
            account.rejected.append(Attempt(step, str(refusal)))
        self._publish(account.best)

    def _obstacle(self, move: Move) -> str:
        run, edits = move.start.subject.run, any(each.changes_model for each in (move, *move.needs))
        obstacles = {
            "you left it out": not FixChoices(skip=self._choices.skip).allows(move.id),
            (unusable := folder_obstacle(move)): unusable,
            move.obstacle: move.obstacle,
            "only a timing on the hardware can tell": run.evidence != "hardware",
            "it is approximate, so it needs --max-error": move.caveat and self._choices.max_error is None,
            _NEEDS_OUTPUT: edits and not self._may_edit,
        }
        return next((text for text, applies in obstacles.items() if applies), "")

    def _publish(self, best: Candidate) -> None:
        self.account.best = best
        self._on_change()


def _only_pins(offer: Offer) -> bool:
    return bool(offer.pin) and not (offer.approximate or offer.freeze)


def _inputs(request: Request, unpinned: Request, folder: Path) -> tuple[Workload, list[Values]]:
    """The model at the first sample's sizes, and samples from all through the folder."""
    inputs = SameInputs(request, [Path(request.model)], folder)
    assert inputs.samples is not None
    first, samples = inputs.workloads[0], inputs.samples[:: math.ceil(len(inputs) / _MOST_SAMPLES)]
    model = with_dimensions(first.model, unpinned.dims, unpinned.run_dims, first.supplied)
    return Workload(model, first.supplied, request.seed), [sample.feeds for sample in samples]


def _require_valid(request: Request, choices: TuneChoices) -> None:
    if len(request.providers) != 1:
        raise InputError("Name one provider to tune the model for with -p.")
    if not 0 < choices.seconds < math.inf:
        raise InputError(f"--time-limit must be a positive number of seconds, not {choices.seconds:g}.")
    if choices.data and folder_of(Path(request.model)):
        raise InputError("--data is for a single file. Give the file of the part that the samples are for.")
    if choices.language not in LANGUAGES:
        raise InputError(f"--code is one of {', '.join(LANGUAGES)}, not '{choices.language}'.")
    require_known_steps(choices.skip, precompiling.STEP)
