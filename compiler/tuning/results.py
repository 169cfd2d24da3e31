"""What tuning a model is asked to do and what it yields, as plain data that reports hold.

An `error` is a share, so 0.01 is 1%: that of the worst output against the original's on the CPU, over all samples.
Times are measured, and None where there is no hardware.
"""

from dataclasses import field
from pathlib import Path

from ...model.defaults import DEFAULT_TUNING_S
from ...model.records import record
from ...runtime.results import Evidence, SessionSettings
from ..rewrites.results import Attempt, FixStep, Offer


@record
class TuneChoices:
    max_error: float | None = None
    """None allows only changes that are exact up to rounding."""
    data: Path | None = None
    """A folder of samples."""
    seconds: float = DEFAULT_TUNING_S
    """Nothing further is tried after this long."""
    skip: list[str] = field(default_factory=list)
    """Ids of steps that must not be used, or their part before the ':'."""
    language: str = "python"
    """The key of the code that the report's section shows."""
    keep: list[str] = field(default_factory=list)
    """Ids of steps to use even if they gain no time, provided that the outputs stay near enough."""


@record
class TuneStep(FixStep):
    with_ms: float | None = None
    without_ms: float | None = None
    """These two were timed in turns, with the other steps that had been kept by then."""
    timed_with: list[str] = field(default_factory=list)
    """The ids of other steps that are in `with_ms` and not in `without_ms`, so that the gain is theirs together."""


@record
class Choice:
    """A way to run the model that no other beats in time, error and size at once."""

    steps: list[str] = field(default_factory=list)
    """Their ids. The original has none."""
    median_ms: float | None = None
    error: float | None = None
    file_bytes: int = 0
    load_ms: float | None = None
    """From creating the session to its first result."""
    is_chosen: bool = False
    skip: list[str] = field(default_factory=list)
    """What to leave out to get this one in place of the chosen one."""
    keep: list[str] = field(default_factory=list)
    """What to insist on for that."""

    @property
    def is_alternative(self) -> bool:
        """Tuning again with `skip` and `keep` gives it."""
        return bool(self.skip or self.keep)


@record
class Untested:
    id: str
    text: str
    reason: str


@record
class PartTuning:
    """What was found for one part of a folder."""

    part: str
    text: str
    before_ms: float | None = None
    after_ms: float | None = None
    code: dict[str, str] = field(default_factory=dict)
    """Empty where nothing changed, and in a genai folder."""


@record
class Tuning:
    text: str = ""
    """The result in one sentence."""
    provider: str = ""
    title: str = ""
    evidence: Evidence | None = None
    before_ms: float | None = None
    after_ms: float | None = None
    """From input arrays to output arrays, as the function that the Python's `load` returns takes it."""
    cold_load_ms: float | None = None
    cached_load_ms: float | None = None
    """These two are of creating a session, without and with the compiled model, if one was saved."""
    error: float | None = None
    """Of the provider's outputs on hardware, and otherwise of the CPU's."""
    max_error: float | None = None
    samples: int = 0
    """How many different inputs each candidate was checked on."""
    steps: list[TuneStep] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    """By language, code that runs the result: `python`, `csharp` and `cpp`."""
    windows_ml_code: dict[str, str] = field(default_factory=dict)
    """The same for Windows ML, if it has the provider in its catalog. On Windows ML itself, `code` is this too."""
    language: str = "python"
    """The one that was asked for."""
    settings: SessionSettings = field(default_factory=lambda: SessionSettings(level="all"))
    """Those that `code` uses."""
    choices: list[Choice] = field(default_factory=list)
    """The fastest first."""
    rejected: list[Attempt] = field(default_factory=list)
    untested: list[Untested] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    """What pinning sizes would gain."""
    cautions: list[str] = field(default_factory=list)
    """Must be shown with the result, a sentence each."""
    failure: str = ""
    """Why the model, even with the steps that were kept, does not run or is wrong on the provider."""
    output: str = ""
    """The name of the file or folder that was written, if any."""
    is_complete: bool = False
    """False while the search goes on, and if it was cancelled."""
    parts: list[PartTuning] = field(default_factory=list)
    """For a folder, each of them. The figures above are those of the first, which is the main one."""
    config_changes: list[str] = field(default_factory=list)
    """A line for each entry of a genai config that changed. They take the place of `code`."""

    @property
    def changes_model(self) -> bool:
        """If so, and a draft was asked for, it has been written by the time that the workflow returns."""
        return bool(self.config_changes) or any(step.changes_model for step in self.steps)
