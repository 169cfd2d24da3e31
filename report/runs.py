"""Joining what was found out about one run at different times."""

from dataclasses import replace

from ..compiler.results import Finding, FindingSource
from ..model.graph import ModelInfo
from ..runtime.results import LINK
from .document import Run
from .verdict import verdict_for

PLACING_STAGES = ("start", "load", "placement")

_PARTS: dict[FindingSource, tuple[str, ...]] = {
    "passes": ("passes", "pass_analysis"),
    "timing": ("timing",),
    "accuracy": ("accuracy",),
    "check": (),
}
"""The fields that go with the findings of each source. All other fields go with the placement."""


def is_same_run(earlier: Run, later: Run) -> bool:
    """A profile that was recorded elsewhere has times but no placement of its own, so it joins its provider's run."""
    is_recorded = any(run.timing and not run.summary for run in (earlier, later))
    return earlier.provider == later.provider if is_recorded else earlier.key == later.key


def join_runs(earlier: Run, later: Run, model: ModelInfo, keep_isolated_times: bool = False) -> Run:
    """`later` brings the parts that it has, each with its findings, and the rest stays. Neither run is changed.

    `keep_isolated_times` is for a comparison, which measures again but leaves out the slow timing of each kernel.
    """
    owners: dict[FindingSource, Run] = {source: later if _has_part(later, source) else earlier for source in _PARTS}
    if keep_isolated_times and earlier.timing and any(each.source == "isolated" for each in earlier.timing.kernels):
        owners["timing"] = earlier
    # A placement that is unfinished or failed takes nothing away, nor does one that knows less than the replay did.
    is_poorer = (earlier.summary and not later.summary) or (earlier.pass_analysis and not later.pass_analysis)
    placed = earlier if is_poorer else later
    joined = placed.model_copy(
        update={name: getattr(run, name) for source, run in owners.items() for name in _PARTS[source]}
    )
    found = ((run, each) for run in (earlier, later) for each in run.findings)
    joined.findings = _distinct([each for run, each in found if owners.get(each.source or "placement", placed) is run])
    joined.error = later.error or (None if _gets_past_error(earlier, later) else earlier.error)
    joined.log = later.log if later.error else earlier.log if joined.error else later.log or earlier.log
    is_all_new = placed is later and all(run is later or not _has_part(run, source) for source, run in owners.items())
    skipped = later.skipped if is_all_new else [*earlier.skipped, *later.skipped]
    joined.skipped = list({each.analysis: each for each in skipped}.values())
    joined.attachments = earlier.attachments | later.attachments
    joined.verdict = verdict_for(joined, model)
    return joined


def _has_part(run: Run, source: FindingSource) -> bool:
    has_field = any(getattr(run, name) is not None for name in _PARTS[source])
    return has_field or any(each.source == source for each in run.findings)


def _gets_past_error(earlier: Run, later: Run) -> bool:
    is_about_placing = earlier.error and earlier.error.stage in (*PLACING_STAGES, LINK)
    # Checking the outputs alone disproves a failure only where the timing had already got through.
    return bool(later.summary if is_about_placing else later.timing or (later.accuracy and earlier.accuracy))


def _distinct(findings: list[Finding]) -> list[Finding]:
    by_id: dict[str, Finding] = {}
    for finding in {(each.code, each.text): each for each in findings}.values():
        if finding.id in by_id:
            finding = replace(finding, id=f"{finding.id}-{len(by_id)}")
        by_id[finding.id] = finding
    return list(by_id.values())
