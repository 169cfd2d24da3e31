"""Tuning the parts of a folder: which moves its app could keep, and one account of them all."""

from collections.abc import Sequence
from dataclasses import replace

from ...compiler.rewrites.rules.float16 import Float16
from ...compiler.tuning.results import PartTuning, Tuning
from ...model.units import format_ms
from ...profiler.timing.latency import measure_latencies
from ...report.sections.tuning import headline
from ...runtime.targets import parse_option
from ..folders.limits import option_obstacle
from ..folders.mending import NewFolder, of_part
from ..search.candidates import Candidate
from .account import as_tune_step
from .move import Move, Setting, Start
from .speed import Speed

NOT_COMPILED = "the parts of a folder stay uncompiled; tune the model's file alone for that"
_SECONDS_FOR_PREFILL = 1.0
_ONE_STEP = "A decoder's times are those of one decode step. `onnxscope profile` measures generating as a whole."


def folder_obstacle(move: Move) -> str:
    """Why the folder's app could not keep it. Empty if it could, and for a single file."""
    start, model = move.start, move.start.candidate.model
    if not (folder := start.judge.analysis.folder):
        return ""
    if isinstance(move, Setting):
        return option_obstacle(folder.opened.info, model, start.provider, *parse_option(move.setting))
    if move.id == Float16.name and model.step.caches:
        return "the app's cache would be converted at every token; export the model in float16"
    return ""


def unless_prefill_suffers(start: Start, speed: Speed, best: Candidate) -> Candidate:
    """Moves are timed at decode. What they lose at prefill must be won back within the tokens that are asked for."""
    first, folder = start.candidate, start.judge.analysis.folder
    if best is first or not folder or not first.runs[1:]:
        return best
    start.judge.analysis.observer.progress("Timing prefill")
    rivals = [(each.runs[-1].live.session, each.runs[-1].live.workload.feeds) for each in (first, best)]
    before, after = (each.median_ms for each in measure_latencies(rivals, _SECONDS_FOR_PREFILL))
    trial, count = speed.trials[best], folder.lengths.new
    if speed.asked_for(trial.mix) or after - before <= count * speed.start_ms * (1 - trial.pace):
        speed.cautions += [f"Prefill takes {format_ms(after)} instead of {format_ms(before)}."] * (
            after > 1.03 * before
        )
        return best
    speed.reasons[trial.mix] = (
        f"prefill takes {format_ms(after)} instead of {format_ms(before)}, which {count:,} tokens do not win back"
    )
    return first


def joined(parts: Sequence[tuple[str, Tuning]], folder: NewFolder, has_decoder: bool) -> Tuning:
    """The main part's, which comes first, with what the others and the config add to it."""
    whole = replace(parts[0][1], steps=[], offers=[], rejected=[], untested=[], cautions=[], parts=[])
    for name, tuning in parts:
        whole.steps += of_part(name, tuning.steps)
        whole.offers += of_part(name, tuning.offers)
        whole.rejected += of_part(name, tuning.rejected)
        whole.untested += [each for each in tuning.untested if each not in whole.untested]
        whole.cautions += [each for each in tuning.cautions if each not in whole.cautions]
        code = {} if folder.is_genai or not tuning.steps else tuning.code
        whole.parts.append(PartTuning(name, tuning.text, tuning.before_ms, tuning.after_ms, code))
        whole.failure = whole.failure or tuning.failure
    whole.steps += map(as_tune_step, folder.config_steps)
    whole.config_changes = folder.config_changes
    whole.cautions += [_ONE_STEP] * bool(has_decoder and whole.after_ms)
    whole.cautions += [f"{trap.text} {trap.advice}" for trap in folder.traps_left()]
    if folder.is_genai:
        whole.code, whole.windows_ml_code = {}, {}
    whole.text = headline(whole)
    return whole
