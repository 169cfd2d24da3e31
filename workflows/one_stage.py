"""For the commands that take one graph, and so only one stage of a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..model.errors import InputError
from ..model.folders.results import StageName, stage_title
from ..model.units import listed
from ..profiler.generation.results import Generation
from ..runtime.results import ProviderError
from .analysis import Analysis
from .generating import engine_for
from .request import Observer, Request, Unpublished
from .runs import Workload
from .stages import Stages, stages_of
from .token_check import check_tokens


def unused_inputs(request: Request, folder: Stages | None) -> str:
    """What to tell a user whose inputs are for an earlier stage than the main one. Empty otherwise."""
    if not (folder and request.inputs) or folder.asked[0] == folder.main:
        return ""
    first, main = folder.asked[0], folder.main
    return (
        f"--inputs is for the first stage, {stage_title(*first)}, but this command takes only "
        f"{stage_title(*main)}. Add {_flags(first)} to take the first, or {_flags(main)} to give this one its inputs."
    )


def _flags(stage: StageName) -> str:
    return f"--part {stage[0]}" + (f" --phase {stage[1]}" if stage[1] else "")


@contextmanager
def naming_other_parts(folder: Stages | None) -> Iterator[None]:
    """What is refused inside the block may have been meant for another part."""
    try:
        yield
    except InputError as error:
        if not folder or not (others := [*dict.fromkeys(x for x, _ in folder.asked if x != folder.main[0])]):
            raise
        raise InputError(f"{error} That is in {folder.main[0]}. For {listed(others)}, add --part NAME.") from error


def at_wrong_token(request: Request, observer: Observer | None) -> tuple[Request, Workload] | None:
    """The stage at which a language model's tokens go wrong, with that step's real inputs. None if there is none."""
    folder = stages_of(request)
    if not (folder and folder.opened.info.generates_text) or request.part or request.phase:
        return None
    with Analysis(request, observer and Unpublished(observer)) as analysis:
        target = analysis.targets[0]
        try:
            if analysis.session(target).why_cannot_run():
                return None
        except ProviderError:
            return None
        trial = Generation(target.spec, folder.lengths.prompt, folder.lengths.new, target.provider.title)
        workload = check_tokens(analysis, target, trial, lambda on: engine_for(analysis, on))
    if not (workload and (found := trial.agreement) and found.part):
        return None
    asked = replace(request, part=found.part, phase=found.phase, inputs=[], prompt_tokens=folder.lengths.prompt)
    return asked, workload
