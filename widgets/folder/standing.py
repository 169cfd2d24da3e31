"""How one stage fares on a provider, in the few words that a card has room for."""

from dataclasses import dataclass

from ...model.units import format_ms, format_share
from ...report.document import Run
from ...report.runs import PLACING_STAGES
from ...report.sections.placement import Share, share_of_run
from ..finding_content import title_of


@dataclass(frozen=True)
class Standing:
    words: str
    level: str = ""
    """That of its verdict. Empty while there is none."""
    share: Share | None = None
    note: str = ""
    """Its time, or that it is predicted."""
    verdict: str = ""
    known: str = ""
    """What the share is of."""


def standing_of(run: Run | None, is_awaited: bool) -> Standing:
    if run is None or not (run.verdict or run.error):
        return Standing("Asking…" if is_awaited else "Not inspected")
    verdict = (run.verdict.text if run.verdict else run.error.message if run.error else "").replace("`", "")
    predicted = "predicted" * (run.evidence == "predicted")
    if run.error:
        words = "Does not load" if run.error.stage in PLACING_STAGES else "Fails to run"
        return Standing(words, "bad", note=predicted, verdict=verdict)
    level = run.verdict.level if run.verdict else ""
    time = format_ms(run.timing.median_ms) + " emulated" * run.timing.emulated if run.timing else ""
    if level == "bad" and (worst := next((each for each in run.findings if each.severity == "error"), None)):
        return Standing(title_of(worst), level, None, time or predicted, verdict)
    if run.device == "cpu":
        return Standing("On the CPU", level, Share("cpu", 1, 0), time, verdict)
    share, known = share_of_run(run)
    words = f"{format_share(share.on_device).capitalize()} on the {run.device.upper()}"
    if share.slow > share.on_device / 2:
        words = f"{format_share(share.slow).capitalize()} on a slow path"
    return Standing(words, level, share, time or predicted, verdict, f"{known}.")
