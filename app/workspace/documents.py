"""A document is a model with its versions, and each version has results. Their fields are what the store saves."""

import os
import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...model.files import file_stamp, key_of
from ...model.folders.results import GENAI_CONFIG, PIPELINE_INDEX, StageName, stage_of
from ...report.document import Report, Run
from ...report.runs import is_same_run, join_runs
from ...report.stages import stage_reports
from ...runtime.home import home
from ...runtime.results import SessionSettings
from ...workflows.request import Request
from .stages import is_tied_to_stage, with_other_providers, with_other_stages, would_push_out
from .wording import describe_comparison, describe_contents, describe_runs

FORMAT = 1
_REPORT_SECTIONS = ("comparison", "fix", "tuning", "quantization", "reduction", "tensors")


def store_folder() -> Path:
    return home() / "workspace"


def basis_of(request: Request) -> Request:
    """The part of a request that all runs of one report share."""
    shared = replace(request, model=Path(), providers=[], settings=SessionSettings(), timeout=0)
    return replace(shared, part="", phase=None, memory_bytes=None)


def _new_id() -> str:
    return secrets.token_hex(4)


@dataclass(eq=False)
class Result:
    """One report: a version at one set of sizes and inputs, with at most one run for each provider and stage."""

    basis: Request | None = None
    """None where nothing can be added to it: a saved report, or a comparison of files."""
    settings: dict[str, SessionSettings] = field(default_factory=dict)
    """Those that were asked for, by provider. A run's own include the options in its provider's name."""
    updated: dict[str, float] = field(default_factory=dict)
    """When each provider's run last gained something."""
    id: str = field(default_factory=_new_id)
    name: str = ""
    """Given by the user."""
    title: str = ""
    contents: str = ""
    """With `title`, what a list says of it without reading its report."""
    used: float = field(default_factory=time.time)
    values: dict[str, Any] = field(default_factory=dict)
    """Plain data that features keep with it."""
    stage: StageName | None = None
    """Of a folder: the one that its input files or forced nodes are for."""

    def __post_init__(self) -> None:
        self.report: Report | None = None
        """None while it is only in the store."""
        self.is_stored = True

    def set_report(self, report: Report) -> None:
        self.report, self.is_stored = report, False
        if self.basis:
            self.title, self.contents = describe_runs(report, self.basis, self.settings), describe_contents(report)
        else:
            self.title, self.contents = describe_comparison(report)

    def answers(self, request: Request) -> bool:
        """Whether it has a run that was made for the request's first provider, with its settings."""
        return self.basis == basis_of(request) and self.settings.get(first_provider(request)) == request.settings


def first_provider(request: Request) -> str:
    return request.providers[0] if request.providers else ""


@dataclass(eq=False)
class Version:
    request: Request
    """The provider, pins, inputs and settings that are chosen for it now."""
    name: str = ""
    id: str = field(default_factory=_new_id)
    file_name: str = ""
    source: str = ""
    """The user's file or folder. Empty for a model that onnxscope made."""
    stamps: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    """The size and time of change of `source` and of its external data, or of each file of a folder."""
    sha256: str = ""
    parent: str = ""
    """The id of the version that it was made from, or that it followed."""
    note: str = ""
    """How it differs from that one."""
    is_unsaved: bool = False
    """It was made here, and the user has no copy."""
    created: float = field(default_factory=time.time)
    results: list[Result] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.document: Document | None = None

    @staticmethod
    def of_file(path: Path, name: str, request: Request) -> "Version":
        version = Version(request, name, file_name=path.name, source=str(path))
        version.restamp()
        return version

    def restamp(self) -> None:
        """Before it is first read. A folder's configs stand for it, since any stray file changes its own time."""
        path = Path(self.source)
        files = [path / name for name in (GENAI_CONFIG, PIPELINE_INDEX, "config.json")] if path.is_dir() else [path]
        self.stamps = {str(each): file_stamp(each) for each in files}

    def stamp(self, report: Report, others: Collection[str]) -> None:
        """A report tells what its files are, besides the `others`. A part that is missing may come later."""
        parts = [str(Path(self.source, part.file)) for part in report.folder.parts] if report.folder else []
        new = (path for path in (*report.sources.paths, *parts) if path not in (self.source, *others))
        self.stamps |= {path: file_stamp(Path(path)) for path in new if path not in self.stamps}

    @property
    def copy(self) -> Path | None:
        """Where the store keeps its bytes, if it does."""
        return self.document.folder / self.id / self.file_name if self.document else None

    @property
    def is_source_unchanged(self) -> bool:
        return bool(self.source) and all(file_stamp(Path(path)) == stamp for path, stamp in self.stamps.items())

    @property
    def changed_files(self) -> list[str]:
        """Those in a folder, by their names there."""
        changed = (Path(path) for path, stamp in self.stamps.items() if file_stamp(Path(path)) != stamp)
        return [each.relative_to(self.source).as_posix() for each in changed if Path(self.source) in each.parents]

    @property
    def file(self) -> Path | None:
        """A file that holds this very version, or None if there is none any more."""
        if self.is_source_unchanged:
            return Path(self.source)
        return self.copy if self.copy and os.path.exists(self.copy) else None

    @property
    def size(self) -> int:
        """Of the user's files."""
        return sum(stamp[0] for stamp in self.stamps.values() if stamp)

    @property
    def last_result(self) -> Result | None:
        return max(self.results, key=lambda result: result.used, default=None)

    def result_for(self, request: Request, loaded_only: bool = False) -> Result | None:
        """The one with the newest answer to `request`, or else the last that was used with its sizes and inputs."""
        basis, provider = basis_of(request), first_provider(request)
        alike = (each for each in self.results[::-1] if each.basis == basis and (each.report or not loaded_only))
        return max(
            alike, key=lambda each: (each.updated[provider] if each.answers(request) else 0, each.used), default=None
        )

    def merge(
        self, incoming: Report, request: Request, is_comparison: bool = False, into: Result | None = None
    ) -> Result:
        """Add what a workflow found for `request`. A run that must give way stays behind, in a result of its own."""
        is_usable = into and into in self.results and into.report and into.basis == basis_of(request)
        result = (into if is_usable else None) or self.result_for(request, loaded_only=True)
        result = result or self._add(Result(basis_of(request)))
        earlier = result.report
        runs = {_name_of(run): run for run in earlier.runs} if earlier else {}
        outdated = {
            run.provider
            for run in incoming.runs
            if result.settings.get(run.provider, request.settings) != request.settings
            or not _can_join(runs.get(_name_of(run), run), run)
        }
        displaced = {name: run for name, run in runs.items() if run.provider in outdated}
        models = {stage_of(each): each.model for each in stage_reports(incoming)}
        for run in incoming.runs:
            if (known := runs.get(_name_of(run))) and run.provider not in outdated:
                run = join_runs(known, run, models[stage_of(run)], keep_isolated_times=is_comparison)
            runs[_name_of(run)] = run
        is_crowded = earlier and would_push_out(incoming, earlier)
        if is_crowded or any(run.summary or run.timing for run in displaced.values()):
            result = self.fork(result)
        result.used = time.time()
        if request.part or not is_tied_to_stage(request):
            result.stage = stage_of(request) if request.part and is_tied_to_stage(request) else None
        for run in incoming.runs:
            result.settings[run.provider], result.updated[run.provider] = request.settings, result.used
        if len(incoming.runs) > 1 or incoming.comparison:
            runs = {name: runs[name] for name in map(_name_of, incoming.runs)} | runs
        report = with_other_providers(with_other_stages(incoming, earlier), earlier, outdated) if earlier else incoming
        stages, arrived = {stage_of(each) for each in stage_reports(report)}, set(map(_name_of, incoming.runs))
        kept = (run for name, run in runs.items() if name in arrived or name not in displaced)
        update: dict[str, object] = {"runs": [run for run in kept if stage_of(run) in stages]}
        if earlier and not displaced and not is_crowded:
            update |= {name: getattr(incoming, name) or getattr(earlier, name) for name in _REPORT_SECTIONS}
        result.set_report(report.model_copy(update=update))
        return result

    def fork(self, result: Result) -> Result:
        """An empty one that takes its place, so that what it holds stays behind."""
        return self._add(Result(result.basis, dict(result.settings), dict(result.updated), stage=result.stage))

    def _add(self, result: Result) -> Result:
        self.results.append(result)
        return result


def _name_of(run: Run) -> tuple[str, StageName]:
    return run.provider, stage_of(run)


def _can_join(earlier: Run, later: Run) -> bool:
    """A stored run may be older than the machine's runtime or driver."""
    before, now = earlier.environment, later.environment
    pairs = ((before.ort_version, now.ort_version), (before.adapter, now.adapter), (before.driver, now.driver))
    is_other_machine = earlier.summary and later.summary and any(old and new and old != new for old, new in pairs)
    return is_same_run(earlier, later) and not is_other_machine


@dataclass(eq=False)
class Document:
    path: str
    """The model, folder or saved report that the user opened."""
    is_report: bool = False
    format: int = FORMAT
    versions: list[Version] = field(default_factory=list)
    current: str = ""
    """The id of the version that its tab shows."""
    comparisons: list[Result] = field(default_factory=list)
    tab: int | None = None
    """Its place among the tabs. None once it has been closed."""
    used: float = field(default_factory=time.time)
    budget_ms: float | None = None

    def __post_init__(self) -> None:
        self.folder = store_folder() / f"{key_of(self.path)}-{_new_id()}"
        for version in self.versions:
            version.document = self

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def results(self) -> list[Result]:
        return [*(result for version in self.versions for result in version.results), *self.comparisons]

    @property
    def has_unsaved_work(self) -> bool:
        return any(version.is_unsaved for version in self.versions)

    @property
    def current_version(self) -> Version:
        return self.version(self.current) or self.versions[-1]

    def version(self, version_id: str) -> Version | None:
        return next((each for each in self.versions if each.id == version_id), None)

    def newest_of(self, source: str) -> Version | None:
        """The last version that was read from this file of the user's."""
        return next((each for each in self.versions[::-1] if source and each.source == source), None)

    def adopt(self, version: Version) -> Version:
        """Gives it a name that no other has, and an id that reads well as a folder. It is not listed yet."""
        taken, wanted = {each.name for each in self.versions}, version.name
        names = (f"{wanted} {number}" if number > 1 else wanted for number in range(1, len(taken) + 2))
        version.name, version.document = next(name for name in names if name not in taken), self
        version.id = "-".join([*re.findall(r"[a-z0-9]+", version.name.lower()[:24]), version.id])
        return version

    def add(self, version: Version) -> Version:
        self.versions.append(self.adopt(version))
        return version
