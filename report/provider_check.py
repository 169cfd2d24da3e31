"""What `providers --check` finds, as plain data."""

from dataclasses import field
from typing import Literal

from ..model.records import record
from ..runtime.results import Chip, Environment, Evidence, Failure

Outcome = Literal["passed", "doubtful", "failed", "not-run"]

PRIVACY = "The report has no user name, machine name, folder or serial number in it, and is sent nowhere."


@record
class Step:
    outcome: Outcome = "not-run"
    summary: str = "not run"
    """A few words, for a table."""
    problem: str = ""


@record
class CheckedProvider:
    id: str
    title: str
    evidence: Evidence | None = None
    environment: Environment = field(default_factory=Environment)
    placement: Step = field(default_factory=Step)
    answer: Step = field(default_factory=Step)
    timing: Step = field(default_factory=Step)
    error: Failure | None = None
    """It did not start, failed, crashed or hung. The steps before that are kept."""
    notes: list[str] = field(default_factory=list)

    @property
    def steps(self) -> tuple[Step, Step, Step]:
        return self.placement, self.answer, self.timing

    @property
    def has_failed(self) -> bool:
        return self.error is not None or any(step.outcome == "failed" for step in self.steps)


@record
class ProviderCheck:
    version: str
    system: str
    chips: list[Chip] = field(default_factory=list)
    """Empty where the providers were named."""
    providers: list[CheckedProvider] = field(default_factory=list)
    is_cancelled: bool = False


@record
class CheckResult:
    found: ProviderCheck
    """With the user's own names for runtimes, so it is for the screen only."""
    markdown: str
    json: str
    """Both have nothing private in them."""
