"""Advice may end in "`onnxscope fix` tries that". This takes those words off wherever no rewrite applies."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from ..compiler.findings.capture import is_capture_refusal
from ..model.reader import Model
from ..report.document import Run

if TYPE_CHECKING:
    from .search.proposals import Rehearsal

_PROMISE = re.compile(r": `onnxscope fix[ \w-]*` tries that")


def without_promise(advice: str) -> str:
    return _PROMISE.sub("", advice)


class Promises:
    def __init__(self, model: Model) -> None:
        self._model = model

    def withdraw_empty(self, run: Run) -> None:
        diagnosis = run.timing and run.timing.diagnosis
        advised = [*run.causes, *run.findings, *([diagnosis] if diagnosis else [])]
        if not any(_PROMISE.search(each.advice) for each in advised):
            return
        from .search.candidates import problems_behind

        for each in advised:
            problems = problems_behind(each, run, self._model.graph) if _PROMISE.search(each.advice) else []
            if self._model.info.compiled_for or not any(map(self._rehearsal.has_rewrite, problems)):
                each.advice = without_promise(each.advice)
        # The verdict and a failure begin with one piece of advice.
        kept = tuple(each.advice for each in advised if _PROMISE.search(each.advice))
        if run.verdict and not run.verdict.next_step.startswith(kept):
            run.verdict.next_step = without_promise(run.verdict.next_step)
        if run.error and is_capture_refusal(run.error) and not run.error.blame_reason.startswith(kept):
            run.error.blame_reason = without_promise(run.error.blame_reason)

    @cached_property
    def _rehearsal(self) -> "Rehearsal":
        # The rewrites take a while to import, which a model with nothing to cure must not pay for.
        from .search.proposals import Rehearsal

        return Rehearsal(self._model)
