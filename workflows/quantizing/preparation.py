"""Getting the float model ready: sizes, opset, fused norms, masks, and what the provider refuses."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import onnx

from ...compiler.quantization.preparing import expose_weights
from ...compiler.rewrites.editing.checks import Refusal
from ...compiler.rewrites.editing.draft import Draft
from ...compiler.rewrites.editing.masks import clamp_masks
from ...compiler.rewrites.results import FixChoices
from ...compiler.rewrites.rewrite import AppliedRewrite, Problem, all_rewrites
from ...compiler.rewrites.session_cures import SESSION_CURE_NAMES
from ...model.collector import collector_paused
from ...model.errors import InputError
from ...model.reader import Model, read_proto
from ...model.units import counted
from ...profiler.sensitivity.yardstick import Yardstick
from ...runtime.results import ProviderError
from ..search.candidates import Candidate
from ..search.judging import Judge
from ..search.loop import Search
from ..search.proposals import refusing_on_surprises
from .exact import exact_cpu
from .samples import SampleSets

_log = logging.getLogger(__name__)

# The first has LayerNormalization, and the second a scale for each channel.
_OPSETS = (17, 13)
# A mask shares its steps with the scores, so the least that blanks them out is best.
_MASKS = (-63.0, -255.0, -1023.0, -9999.0)
_SAME_OUTPUTS = 1e-3
# The text of a step that only rearranged the file for the quantizer. Reports leave it out.
NOTHING_TO_TELL = "Give each node its weights directly"

Shapes = dict[str, list[int | None]]


@dataclass
class Prepared:
    candidate: Candidate
    mask: float | None = None
    """What huge mask constants were raised to, if there were any."""


class Preparation:
    def __init__(self, judge: Judge, samples: SampleSets, yardstick: Yardstick) -> None:
        self._judge, self._analysis, self._samples, self._yardstick = judge, judge.analysis, samples, yardstick

    def apply(self, start: Candidate, pins: Shapes) -> Prepared:
        """One edit, since placing after each would take a compiler minutes."""
        self._analysis.observer.progress("Preparing the model")
        with collector_paused():
            for proto, texts, mask in self._versions(start.model, pins):
                if self._is_faithful(proto):
                    text = "; ".join(texts) or NOTHING_TO_TELL
                    return Prepared(
                        self._cured(self._judge.derive(start, "prepare", proto, AppliedRewrite(text))), mask
                    )
        raise InputError(f"{start.model.path.name} cannot be prepared for quantizing without changing its outputs.")

    def _versions(self, model: Model, pins: Shapes) -> Iterator[tuple[onnx.ModelProto, list[str], float | None]]:
        """The most thorough first."""
        for opset in _OPSETS:
            for mask in (*_MASKS, None):
                try:
                    with refusing_on_surprises():
                        draft = Draft(model)
                        texts = _edit(draft, pins, opset)
                        if masks := clamp_masks(draft, mask) if mask else 0:
                            texts.append(f"Raise {counted(masks, 'mask constant')} to {mask:g}")
                        proto = draft.finish()
                except Refusal as refusal:
                    if opset == _OPSETS[-1]:
                        raise InputError(
                            f"{model.path.name} cannot be prepared for quantizing: {refusal}."
                        ) from refusal
                    break
                yield proto, texts, mask if masks else None
                if not masks:
                    break

    def _is_faithful(self, proto: onnx.ModelProto) -> bool:
        model = read_proto(proto, self._analysis.model)
        try:
            loss = self._yardstick.measure(exact_cpu(self._analysis, model), model, self._samples.checking)
        except ProviderError as error:
            _log.info("A prepared model does not run: %s", error.failure.message)
            return False
        return loss.error <= _SAME_OUTPUTS

    def _cured(self, candidate: Candidate) -> Candidate:
        """Nodes that the provider refuses in floating point get the rewrites of `fix`, while they still match."""
        if not candidate.problems():
            return candidate
        return Search(self._judge, FixChoices(skip=[*SESSION_CURE_NAMES]), candidate).improve(candidate, lambda _: None)


def _edit(draft: Draft, pins: Shapes, opset: int) -> list[str]:
    rewrites, problem = all_rewrites(), Problem("asked", shapes=pins)
    changes = [rewrites["pin-dimensions"].apply(draft, problem, None)] if pins else []
    with suppress(Refusal):
        changes.append(rewrites["constant-initializers"].apply(draft, problem, None))
    if draft.opset < opset:
        changes.append(rewrites["change-opset"].apply(draft, problem, opset))
    if opset == _OPSETS[0]:
        with suppress(Refusal):
            changes.append(rewrites["fuse-norms"].apply(draft, problem, False))
    expose_weights(draft)
    return [change.text for change in changes]
