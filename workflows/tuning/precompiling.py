"""The last step, where the provider compiles at load: the compiled model. It changes no run, so it needs no timing."""

from dataclasses import dataclass

import onnx

from ...compiler.placement.failures import explain_failure
from ...compiler.rewrites.editing.checks import Refusal, require
from ...compiler.rewrites.rewrite import AppliedRewrite
from ...model.skeleton import open_skeleton
from ...model.units import format_ms
from ...profiler.accuracy.agreement import compare_outputs
from ...profiler.accuracy.baseline import random_nodes
from ...profiler.accuracy.precision import FLOAT16
from ...runtime.results import ProviderError
from ...runtime.scratch import scratch_folder
from ..compiling import save_compiled
from ..search.candidates import Candidate
from ..search.fidelity import Named, by_name, disagreement
from ..search.judging import Judge

STEP = "compile"
TEXT = "Save the compiled model"
_WORTH_IT = 0.5


@dataclass
class Precompiled:
    candidate: Candidate
    cold_ms: float
    cached_ms: float


def precompile(judge: Judge, best: Candidate, was_run: bool) -> Precompiled:
    """Its outputs are checked if `best` was run. Raises `Refusal`."""
    subject = best.runs[0]
    judge.analysis.observer.progress(f"Saving what {subject.run.title} compiles")
    try:
        with scratch_folder() as folder:
            path, source = folder / "compiled.onnx", best.proto or open_skeleton(best.model.path).proto
            if (saved := save_compiled(subject.live.session, source, path, [])) is None:
                raise Refusal("the provider compiles no part of the model")
            require(saved.files == [path], "the compiled model does not fit in one file")
            proto = onnx.load(path)
        loads = f"{format_ms(saved.cached_ms)} against {format_ms(saved.cold_ms)}"
        require(saved.cached_ms < _WORTH_IT * saved.cold_ms, f"it hardly loads sooner: {loads}")
        compiled = judge.derive(best, STEP, proto, AppliedRewrite(TEXT))
        if failure := compiled.runs[0].run.error:
            raise Refusal(f"it fails. {failure.message.rstrip('.')}")
        if was_run and not random_nodes(best.model.graph):
            pairs = zip(_outputs(judge, best), _outputs(judge, compiled), strict=True)
            objection = disagreement([compare_outputs(*pair, FLOAT16) for pair in pairs], drifts=False)
            require(not objection, objection)
    except ProviderError as error:
        message = explain_failure(error, best.model.graph, subject.target.provider).message
        raise Refusal(f"it fails. {message.rstrip('.')}") from error
    assert compiled.step is not None
    compiled.step.effect = f"It loads in {format_ms(saved.cached_ms)} instead of {format_ms(saved.cold_ms)}."
    return Precompiled(compiled, saved.cold_ms, saved.cached_ms)


def _outputs(judge: Judge, candidate: Candidate) -> list[Named]:
    """An emulator is slow, so it gets one sample."""
    live = candidate.runs[0].live
    count = None if live.session.identify()[0] == "hardware" else 1
    with live.session as session:
        return [by_name(live.model, session.run(feeds)) for feeds in judge.fidelity.feed_sets(live.model)[:count]]
