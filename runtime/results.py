"""What a worker reports about itself, as plain data that reports hold."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from ..model.records import record

Evidence = Literal["hardware", "emulated", "compiled", "predicted"]
Blame = Literal["file", "inputs", "guess", "settings", "machine", "provider", "unknown"]
OptimizationLevel = Literal["none", "basic", "extended", "layout", "all"]
NumberForm = Literal["fp16", "w8a8", "w8a16"]

NO_RUNTIME = "No runtime has it."
"""The usual reason for which a provider is not available."""

LINK = "link"

# Names, thread ids, addresses and counters.
_INCIDENTAL = re.compile(
    r"'[^']*'|\b[nt]\d+\w*|_token_\d+|tid\(\w+\)|Exception\(\d+\)|\b(0x)?[0-9a-fA-F]{10,}\b|(_\d+)+"
)


@record
class Environment:
    """The device really bound, and the software around it."""

    runtime: str = ""
    execution_provider: str = ""
    adapter: str = ""
    driver: str = ""
    ort_version: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    os: str = ""
    architecture: str = ""
    python: str = ""
    provider_options: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What is emulated or assumed."""
    is_remote: bool = False
    """The runtime is on another machine."""


@record
class SessionSettings:
    """What a user can change about how ONNX Runtime builds a session."""

    options: dict[str, str] = field(default_factory=dict)
    """Provider options; keys that begin with `session.`, `ep.` or `optimization.` are session config entries."""
    level: OptimizationLevel | None = None
    """None asks for the provider's default. A report always has the level that was used."""
    disabled_passes: list[str] = field(default_factory=list)
    force_cpu: list[str] = field(default_factory=list)
    """Node ids, for providers that can be told to leave nodes alone."""


@record
class Failure:
    stage: str
    """`start`, `load`, `run`, the name of a later analysis, or `link` where another machine is out of reach."""
    message: str
    node: str | None = None
    kind: Literal["error", "crash", "timeout", "cancelled"] = "error"
    detail: str = ""
    """The provider's own words."""
    blame: Blame = "unknown"
    """Whose fault it is. `guess` is a size or value that onnxscope made up."""
    blame_reason: str = ""
    """How that is known, and what to do about it."""

    @property
    def signature(self) -> str:
        """The same for two tellings of one failure."""
        return f"{self.stage} {self.kind} {_INCIDENTAL.sub('', self.detail if self.kind == 'error' else self.message)}"


@record
class Skipped:
    """An analysis that was left out because something failed."""

    analysis: str
    reason: str


@dataclass(frozen=True)
class Option:
    """A provider option worth offering in a form. Any other can still be passed by name."""

    key: str
    label: str
    choices: tuple[tuple[str, str], ...] = ()
    """(value, label) pairs, the default first; empty for free text."""


@record
class CatalogEntry:
    """A provider that Windows ML offers for this machine."""

    name: str
    state: Literal["ready", "installed", "not-downloaded"]
    version: str = ""


@record
class Contents:
    """What a runtime held when it was last looked into."""

    ort_version: str = ""
    python: str = ""
    os: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    execution_providers: list[str] = field(default_factory=list)
    """Those built in."""
    catalog: list[CatalogEntry] | None = None
    """None without Windows ML."""
    problem: str = ""


@record
class ProviderStatus:
    id: str
    """What to write after `-p`."""
    title: str
    device: str
    available: bool
    evidence: Evidence | None = None
    environment: Environment = field(default_factory=Environment)
    reason: str = ""
    next_step: str = ""
    options: list[Option] = field(default_factory=list)
    library: str = ""
    """The path of a plugin that the user added."""
    recipe: str = ""
    """The managed runtime that would bring it."""
    can_download: bool = False
    """Windows ML offers it for this machine."""
    idle_npu: str = ""
    """The name of an NPU in this machine that has no provider, and that this one would drive."""
    number_form: NumberForm | None = None
    """What `quantize` makes for it by default."""
    did_not_start: bool = False
    """It is installed, and was tried."""
    detail: str = ""
    """Its own words, if it did not start."""


@record
class Chip:
    """A processor of this machine."""

    name: str
    device: str
    driver: str = ""
    providers: list[str] = field(default_factory=list)
    """What to write after `-p` to run on it, the best first. Empty if it cannot be used."""
    reason: str = ""
    next_step: str = ""
    offer: ProviderStatus | None = None
    """The provider that would drive it, if onnxscope can get that one."""

    @property
    def is_idle_npu(self) -> bool:
        return self.device == "npu" and not self.providers

    @property
    def complaint(self) -> str:
        return f"This PC's {self.device.upper()}, `{self.name}`, cannot be used yet. {self.reason}"

    @property
    def warning(self) -> str:
        return f"{self.complaint} {self.next_step}".strip()


class ProviderError(Exception):
    def __init__(self, failure: Failure, log: str = "") -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.log = log


class MachineError(Exception):
    """Another machine is out of reach or of room. It is no `ProviderError`, so nothing takes it for evidence of one."""

    def __init__(self, runtime: str, failure: Failure) -> None:
        super().__init__(f"{failure.message} {failure.blame_reason}")
        self.runtime, self.failure = runtime, failure
        self.report: Any = None
        """The `Report` of what was learnt before, if a workflow was at work."""


def is_out_of_reach(failure: Failure | None) -> bool:
    return failure is not None and failure.stage == LINK


@record
class RuntimeStatus:
    name: str
    kind: Literal["default", "managed", "adopted", "remote"]
    command: list[str]
    contents: Contents
    providers: list[str] = field(default_factory=list)
    """The ids of those that it has, whether or not this machine has their devices."""
    host: str = ""
    """For one on another machine."""
    cached_bytes: int | None = None
    """What that machine keeps of the files that were sent to it."""


@record
class CatalogRow:
    id: str
    title: str
    state: Literal["ready", "installed", "not-downloaded", "not-offered"]
    version: str = ""
    name: str = ""
    """The catalog's own name for it."""
    note: str = ""


@record
class PolicyPick:
    policy: str
    provider: str = ""
    device: str = ""
    adapter: str = ""
    problem: str = ""


@record
class Catalog:
    runtime: str = ""
    """Empty if no runtime has Windows ML."""
    providers: list[CatalogRow] = field(default_factory=list)
    policies: list[PolicyPick] = field(default_factory=list)
    note: str = ""


def provider_id(spec: str) -> str:
    """Without its device, runtime and options."""
    return spec.partition(",")[0].partition("@")[0].partition(":")[0]


def labelled(title: str, spec: str) -> str:
    """With the spec, where the title alone would not tell it from another device, runtime or set of options."""
    return f"{title} [{spec}]" if title not in ("", spec) and spec != provider_id(spec) else title or spec
