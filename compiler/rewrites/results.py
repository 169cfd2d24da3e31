"""What fixing a model is asked to do and what it yields, as plain data that reports hold."""

from collections.abc import Iterable
from dataclasses import field

from ...model.folders.results import Phase
from ...model.records import record
from ...runtime.results import Evidence, SessionSettings, labelled
from ..results import PlacementSummary


@record
class FixChoices:
    allow_approximate: bool = False
    approved: list[str] = field(default_factory=list)
    """Ids of steps that may be approximate even without `allow_approximate`."""
    freeze: list[str] = field(default_factory=list)
    """Inputs that become constants, at their supplied values."""
    skip: list[str] = field(default_factory=list)
    """Ids of steps, or names of rewrites, that must not be used."""
    only: list[str] | None = None
    """If given, the ids of the only steps that may be used."""
    causes: list[str] | None = None
    """If given, the keys of the only causes to work on. Failures and wrong results are always worked on."""
    for_all: bool = False
    """Look for the one model that is best over all the providers named, and not for the first alone."""
    settings: dict[str, SessionSettings] = field(default_factory=dict)
    """By provider, the settings to start from in place of the request's."""

    def allows(self, step_id: str) -> bool:
        is_skipped = step_id in self.skip or step_id.partition(":")[0] in self.skip
        return not is_skipped and (self.only is None or step_id in self.only)


@record
class Standing:
    """How one version of the model does on one provider."""

    provider: str
    title: str
    evidence: Evidence | None = None
    failure: str = ""
    summary: PlacementSummary | None = None
    compiled_graphs: int = 0
    """Fused graphs on DirectML, compiled partitions on an NPU."""
    accuracy: str | None = None
    """The provider's outputs against the CPU's for the same version; None where it was not run."""
    median_ms: float | None = None
    """Measured, so only on hardware."""
    power_mode: str = ""
    """The setting that decided the chip's speed while it was timed, if it has one."""
    foreseen_faults: int = 0
    """How many failures and wrong answers a prediction foresees."""
    part: str = ""
    phase: Phase | None = None
    """These two name the stage of a folder."""

    @property
    def label(self) -> str:
        return labelled(self.title, self.provider) + f", {self.phase}" * bool(self.phase)

    @property
    def faults(self) -> int:
        """A failure counts for more than a wrong answer."""
        return 2 if self.failure else int(self.accuracy == "differs" or self.foreseen_faults > 0)


@record
class OutputError:
    """A changed model's outputs against those before the change, both on the CPU: the worst of all that were tried."""

    inputs_tried: int
    relative: float
    """The root mean square of the differences, as a share of that of the outputs."""
    largest: float
    """The largest difference in one element."""


@record
class FixStep:
    id: str
    """The rewrite's name, with ':' and an operator where it may be used more than once."""
    text: str
    exact: bool = True
    caveat: str = ""
    """Why it is only approximate."""
    changes_model: bool = True
    """False for a session option, a disabled pass, or nodes kept on the CPU."""
    effect: str = ""
    interface_changes: list[str] = field(default_factory=list)
    error: OutputError | None = None
    """Its own share: None where it was checked only together with the next step."""
    repairs: list[str] = field(default_factory=list)
    """The codes of the faults of the file that it mends."""
    checked: str = ""
    """What a repair was checked against, where the original does not work at every size that was tried."""
    harm: str = ""
    """In a fix for several targets, those that it makes worse, as a sentence."""
    part: str = ""
    """In a folder, the one that it is for. Empty for a step that is about the config as a whole."""


@record
class SideEffect:
    """What a change does on one provider."""

    before: Standing
    after: Standing
    is_worse: bool = False
    """It now fails, is wrong or takes longer: as measured on hardware, and otherwise as estimated."""
    settings: SessionSettings = field(default_factory=lambda: SessionSettings(level="all"))
    """Those that `after` was made with."""
    python: str = ""
    """Python that makes a session with the settings that were found; empty if they are those asked for."""
    code: dict[str, str] = field(default_factory=dict)
    """The same in `csharp` and `cpp`."""


def gain_of(effects: Iterable[SideEffect]) -> tuple[int, float]:
    """Failures and wrong answers that are gone, then milliseconds saved: measured if both were, or else estimated."""
    mended, saved_ms = 0, 0.0
    for before, after in ((each.before, each.after) for each in effects):
        mended += before.faults - after.faults
        if before.median_ms and after.median_ms:
            saved_ms += before.median_ms - after.median_ms
        elif before.summary and after.summary:
            saved_ms += before.summary.fallback_cost_ms - after.summary.fallback_cost_ms
    return mended, saved_ms


@record
class Offer:
    """Steps that were tried and help, but wait for the user's consent."""

    steps: list[FixStep]
    approximate: bool = False
    pin: dict[str, int] = field(default_factory=dict)
    freeze: list[str] = field(default_factory=list)
    caution: str = ""
    """Must be shown wherever it is offered: that a size is a guess, or belongs to a cache that grows."""
    targets: list[SideEffect] = field(default_factory=list)
    """What they would do on each target, on top of the steps that were kept."""
    part: str = ""


@record
class Attempt:
    """A rewrite that did not apply, or was tried and not kept."""

    id: str
    reason: str
    part: str = ""


@record
class Remaining:
    """A problem that the result still has."""

    code: str
    text: str
    advice: str
    """What would have to change at export."""
    attempts: list[Attempt] = field(default_factory=list)
    providers: list[str] = field(default_factory=list)
    """In a fix for several targets, those that have it. Empty for a fault of the file."""
    part: str = ""


@record
class FixOutcome:
    text: str
    """The result in one sentence."""
    before: Standing
    after: Standing
    steps: list[FixStep] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    remaining: list[Remaining] = field(default_factory=list)
    other_providers: list[SideEffect] = field(default_factory=list)
    error: OutputError | None = None
    """Of all steps together, against the original."""
    settings: SessionSettings = field(default_factory=lambda: SessionSettings(level="all"))
    """Those that `after` was made with."""
    python: str = ""
    """Python that makes a session with the settings that were found; empty if they are those asked for."""
    code: dict[str, str] = field(default_factory=dict)
    """The same in `csharp` and `cpp`."""
    output: str = ""
    """The name of the file or folder that was written, if any."""
    caution: str = ""
    """That a cache which grows was pinned. `text` ends with it."""
    unchecked: list[str] = field(default_factory=list)
    """What was left out because it would take too long, a sentence each."""
    is_complete: bool = True
    """False if the search was cancelled, and this is the best that it had found."""
    targets: list[SideEffect] = field(default_factory=list)
    """In a fix for several targets, each of them. `before`, `after`, `settings` and the code are the first one's."""
    stages: list[SideEffect] = field(default_factory=list)
    """For a folder, each stage on each target. The other figures are those of the main stage."""
    config_changes: list[str] = field(default_factory=list)
    """A line for each entry of a genai config that changed. Such a folder's settings are there, and it has no code."""

    @property
    def effects(self) -> list[SideEffect]:
        """On each target that the fix was for."""
        own = SideEffect(self.before, self.after, settings=self.settings, python=self.python, code=self.code)
        return self.targets or [own]

    def effect_on(self, provider: str) -> SideEffect | None:
        return next((each for each in self.effects if each.after.provider == provider), None)

    @property
    def best_offer(self) -> Offer | None:
        """The offer to take before saving, since it gains more than all the steps that were kept."""
        offer = max(self.offers, key=lambda each: gain_of(each.targets), default=None)
        return offer if offer and (not self.steps or gain_of(offer.targets) > gain_of(self.effects)) else None

    @property
    def changes_model(self) -> bool:
        """A folder's config counts as part of it."""
        return bool(self.config_changes) or any(step.changes_model for step in self.steps)
