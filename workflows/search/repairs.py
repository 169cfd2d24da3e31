"""Repairing the faults of the file, before anything is tried for a provider's sake."""

from collections import defaultdict
from dataclasses import dataclass, replace

import onnx

from ...compiler.rewrites.editing.checks import Refusal, require
from ...compiler.rewrites.repair import Repair
from ...compiler.rewrites.results import Attempt, FixChoices, FixStep, Offer, Remaining
from ...compiler.rewrites.rewrite import AppliedRewrite, Problem, all_rewrites
from ...model.faults.finder import find_faults
from ...model.graph import ModelFault
from ...model.reader import Model, read_proto
from ...model.shapes import with_dimensions
from ..promises import without_promise
from .candidates import Candidate
from .judging import Judge
from .proposals import Edit
from .repair_check import RepairCheck, check_repair

_MOST_ROUNDS = 8


@dataclass
class _Version:
    repair: Repair
    change: AppliedRewrite
    proto: onnx.ModelProto
    model: Model
    mended: list[str]
    """The codes of the faults that it no longer has."""


class Repairs:
    def __init__(self, judge: Judge, choices: FixChoices) -> None:
        self._judge, self._choices, self._original = judge, choices, judge.original.model
        self._attempts: dict[str, list[Attempt]] = defaultdict(list)
        self._faults, self._memory = self._original.info.faults, judge.analysis.memory
        self.offers: list[Offer] = []
        """Repairs that move the outputs, and wait for consent."""
        self.result = judge.original
        """The original with every repair that holds."""
        self.reference = judge.original
        """What later changes are held to: the original if it works with the request's inputs, or else its repair."""

    def apply(self) -> None:
        """A model with two faults may run only once both are gone."""
        refused: set[str] = set()
        while versions := self._chain(refused):
            try:
                self._keep(versions, self._check(versions))
                return
            except Refusal as refusal:
                self._refuse(versions[-1].repair, str(refusal))
                refused.add(versions[-1].repair.name)

    def remaining(self, result: Candidate) -> list[Remaining]:
        """Pinning a dimension ends the faults that only other sizes show."""
        left = find_faults(result.model, self._memory) if self._faults and result.proto else self._faults
        codes = {each.code for each in left}
        return [
            Remaining(fault.code, fault.text, without_promise(fault.advice), self._attempts[fault.code])
            for fault in self._faults
            if fault.code in codes
        ]

    def _chain(self, refused: set[str]) -> list[_Version]:
        versions: list[_Version] = []
        self.offers = []
        for repair in all_rewrites().values():
            model = versions[-1].model if versions else self._original
            if not isinstance(repair, Repair) or repair.name in refused or not _faults_for(repair, model):
                continue
            try:
                require(repair.name not in self._choices.skip, "you left it out")
                if self._choices.only is not None and repair.name not in self._choices.only:
                    continue
                version = self._repaired(repair, model)
                if version.change.caveat and not self._is_approved(repair):
                    step = _step(version, self._check([*versions, version]))
                    self.offers.append(Offer([step], approximate=True))
                    raise Refusal("it is approximate, so it needs your consent")
                versions.append(version)
            except Refusal as refusal:
                self._refuse(repair, str(refusal))
        return versions

    def _repaired(self, repair: Repair, model: Model) -> _Version:
        self._judge.analysis.observer.progress("Repairing the file")
        refusal = Refusal("it has no way to mend this")
        for plan in repair.plans(model):
            try:
                return self._repeated(repair, model, plan)
            except Refusal as error:
                refusal = error
        raise refusal

    def _repeated(self, repair: Repair, start: Model, plan: object) -> _Version:
        model, changes = start, []
        for _ in range(_MOST_ROUNDS):
            faults = _faults_for(repair, model)
            proto, change = Edit(repair.name, repair, Problem(faults[0].code), (model, plan)).apply(model)
            changes.append(change)
            model = read_proto(proto, self._original)
            model = with_dimensions(model, {}, supplied=self._judge.fidelity.feeds(model))
            model.info.faults = find_faults(model, self._memory)
            if not (left := _faults_for(repair, model)):
                text = changes[0].text + (", and more that this uncovered" if changes[1:] else "")
                codes = [fault.code for fault in _faults_for(repair, start)]
                return _Version(repair, replace(change, text=text), proto, model, list(dict.fromkeys(codes)))
            if left == faults:
                break
        raise Refusal("the fault is still there afterwards")

    def _check(self, versions: list[_Version]) -> RepairCheck:
        self._judge.analysis.observer.progress("Checking the repaired model on the CPU")
        mended = {code for each in versions for code in each.mended}
        drifts = any(each.change.drifts for each in versions)
        asked = self._judge.analysis.workload
        return check_repair(self._judge.fidelity, asked, versions[-1].model, mended, drifts, self._memory)

    def _keep(self, versions: list[_Version], check: RepairCheck) -> None:
        result = self._judge.original
        for version in versions:
            result = self._judge.derive(result, version.repair.name, version.proto, version.change)
            assert result.step is not None
            result.step.repairs = version.mended
        assert result.step is not None
        result.error, result.step.checked = check.error, check.text
        self.result, self._faults = result, versions[-1].model.info.faults
        if not check.has_reference:
            self.reference = result

    def _refuse(self, repair: Repair, reason: str) -> None:
        for code in repair.cures:
            self._attempts[code] = [Attempt(repair.name, reason)]

    def _is_approved(self, repair: Repair) -> bool:
        return self._choices.allow_approximate or repair.name in self._choices.approved


def _faults_for(repair: Repair, model: Model) -> list[ModelFault]:
    return [fault for fault in model.info.faults if fault.code in repair.cures]


def _step(version: _Version, check: RepairCheck) -> FixStep:
    change = version.change
    step = FixStep(version.repair.name, change.text, not change.caveat, change.caveat, error=check.error)
    step.repairs, step.checked = version.mended, check.text
    return step
