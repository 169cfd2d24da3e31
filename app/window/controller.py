"""Opens files and runs workflows on them, and gives what comes back to the version that it is about."""

import copy
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from ...model.dimensions import InputDimensions
from ...model.folders.results import StageName, folder_of, stage_of
from ...report.document import Report
from ...report.storage import is_report
from ...runtime.results import SessionSettings
from ...workflows.destinations import sources_of, with_absolute_paths
from ...workflows.request import Request
from ..events import Event
from ..jobs import tasks
from ..jobs.codec import Pieces
from ..jobs.job import Job, JobFailure
from ..jobs.runner import JobRunner
from ..settings import Settings
from ..workspace.documents import Document, Result, Version, first_provider
from ..workspace.keeper import Keeper
from ..workspace.stages import at_stage, for_every_stage, is_tied_to_stage
from ..workspace.wording import describe_step
from .history import History
from .state import State
from .tabs import Tabs

P = ParamSpec("P")
T = TypeVar("T")


def is_automatic(job: Job[Any]) -> bool:
    """Whether the window starts it again by itself whenever its answer is needed."""
    return job.function in (tasks.inspect, tasks.passes, tasks.load_report)


class Controller:
    def __init__(self, state: State, runner: JobRunner, settings: Settings) -> None:
        self.job_failed: Event[[Job[Any], JobFailure]] = Event()
        """For every job that was not started `quiet`."""
        self.analysis_started: Event[[]] = Event()
        self.analysis_ended: Event[[]] = Event()
        self.reexported: Event[[Version]] = Event()
        """A version that followed another of the same file has been inspected, and is on screen."""
        self.keeper = Keeper(settings.store_limit_mb * 10**6, lambda: state.result)
        self.history = History()
        self.tabs = Tabs(state, self.keeper, self.history, self.blank_request)
        self._state, self._runner, self._settings = state, runner, settings
        self._jobs: dict[Job[Any], Version] = {}
        self._analyses: list[Job[Report]] = []
        self._awaited: Result | None = None
        """It is on its way from the store to the screen."""
        self._is_opening = False
        self._left_behind: dict[tuple[str, StageName], tuple[list[str], list[str]]] = {}
        """By version and stage: the input files and the forced nodes."""
        self.tabs.leaving.connect(self._hold_jobs)
        self.tabs.shown.connect(self._fill)
        self.tabs.dropped.connect(self._abandon_jobs)
        self.keeper.loaded.connect(self._know)
        state.changed.connect(self._note_change)
        state.request_changed.connect(self._note_change)

    @property
    def is_analysing(self) -> bool:
        """For the version on screen."""
        return bool(self._awaited or self.own_analyses())

    @property
    def is_file_changed(self) -> bool:
        """Whether the user's file has moved on from the version on screen, and has not been read since."""
        version, document = self._state.version, self._state.document
        return bool(document and document.newest_of(version.source) is version and not version.is_source_unchanged)

    def own_analyses(self) -> list[Job[Report]]:
        """Those of the version on screen."""
        return [job for job in self._analyses if self._jobs.get(job) is self._state.version]

    def running_jobs(self, document: Document) -> list[Job[Any]]:
        return [job for job, version in self._jobs.items() if version.document is document and not job.is_over]

    def document_of(self, job: Job[Any]) -> Document | None:
        return version.document if (version := self._jobs.get(job)) else None

    def open(self, path: Path, request: Request | None = None) -> Job[Report]:
        """In a tab. A file that was open before has its versions and results and, without a `request`, its choices."""
        document = self.add_tab(path)
        return self._read(document, document.path, request)

    def add_tab(self, path: Path) -> Document:
        """Nothing is read until it is shown. The provider and its options carry over from the last file."""
        path = path.parent.resolve() / path.name if ".." in path.parts else path.absolute()
        path = folder_of(path) or path
        document = self.keeper.find(path)
        if document is None:
            document = Document(str(path), is_report(path))
            document.add(Version.of_file(path, "As opened", self.blank_request()))
        self.tabs.add(document)
        return document

    def close(self) -> None:
        """The tab on screen."""
        if self._state.document:
            self.tabs.close(self._state.document)
        else:
            self.tabs.show(None)

    def reload(self) -> None:
        """A file that has changed becomes a new version."""
        if document := self._state.document:
            self._read(document, self._state.version.source or document.path, None)

    def blank_request(self, provider: str = "") -> Request:
        last = self._state.request
        provider = provider or self._state.provider
        options = last.settings.options if provider == self._state.provider else self._saved_options(provider)
        settings = SessionSettings(options=dict(options))
        return Request(Path(), [provider] if provider else [], settings=settings, timeout=last.timeout, seed=last.seed)

    def change_request(self, **changes: Any) -> Job[Report] | None:
        """Change fields of the request, such as `dims` or `settings`, and inspect the model again if that is needed."""
        state = self._state
        before, after = state.request, replace(state.request, **changes)
        if state.has_model and before.providers and before != after:
            undo, redo = (partial(self._return_to, state.version, each) for each in (before, after))
            self.history.record(describe_step(before, after), undo, redo)
        return self._use(after)

    def undo_change(self) -> None:
        """Go back to the request behind the run on screen, after another was refused or cancelled."""
        self.change_request(**vars(self._state.answered_request))

    def choose_provider(self, provider: str) -> Job[Report] | None:
        """Each provider keeps settings of its own."""
        settings = self._state.settings_of(provider) or SessionSettings(options=self._saved_options(provider))
        if not self._state.provider:
            given = self._state.request.settings
            settings = replace(given, options=settings.options | given.options)
        return self.change_request(providers=[provider], settings=settings)

    def show_stage(self, stage: StageName) -> None:
        """Of a folder. Each stage keeps input files and forced nodes of its own."""
        state, now = self._state, self._state.request
        if stage == state.stage:
            return
        self._left_behind[state.version.id, state.stage] = now.inputs, now.settings.force_cpu
        inputs, forced = self._left_behind.get((state.version.id, stage), ([], []))
        request = replace(at_stage(now, stage), inputs=inputs, settings=replace(now.settings, force_cpu=forced))
        if is_tied_to_stage(now) or is_tied_to_stage(request):
            self._use(request)
            return
        state.set_request(request)
        self._present(self._awaited or state.result)
        if state.has_model and state.provider and not (self.is_analysing or state.run):
            self._inspect("Inspecting")

    def show_result(self, version: Version, result: Result, is_step: bool = True) -> None:
        """With the sizes, inputs and settings that it was made with."""
        state, now = self._state, version.request
        if result.basis and result.settings:
            provider = first_provider(now) if first_provider(now) in result.settings else next(iter(result.settings))
            chosen = {"providers": [provider], "settings": result.settings[provider]}
            request = replace(result.basis, model=now.model, timeout=now.timeout, **chosen)
            version.request = at_stage(replace(request, memory_bytes=now.memory_bytes), result.stage or stage_of(now))
        if is_step and version is state.version and version.request != now:
            undo, redo = (partial(self._return_to, version, each) for each in (now, version.request))
            self.history.record(describe_step(now, version.request), undo, redo)
        if version is state.version:
            state.set_request(version.request)
        else:
            self._show_quietly(version)
        self._present(result)

    def amend(self, version: Version, result: Result, **sections: object) -> None:
        """Set sections of a result's report, such as `fix`, whether or not it is on screen."""

        def put() -> None:
            if result.report:
                result.set_report(result.report.model_copy(update=sections))
                self.tabs.touch(version.document)
                if result is self._state.result:
                    self._state.show_result(result)

        self.keeper.load(version.document, result, put)

    def analyse(
        self,
        title: str,
        workflow: Callable[Concatenate[Request, P], Report],
        request: Request | None = None,
        /,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Job[Report]:
        """Run a workflow on the version on screen, or on `request`, and merge each report into that version's results.

        Of a folder it is about the stage on screen, unless `request` names none. Analyses take turns.
        A new one replaces an unfinished one of the same workflow and version.
        """
        state = self._state
        if not state.has_model:
            raise RuntimeError("No model is open.")
        self.follow_file()
        version, chosen = state.version, state.request
        asked = copy.deepcopy(replace(request or chosen, model=chosen.model, memory_bytes=None))
        job = Job(title, workflow, asked, *arguments, **options)

        result = None if state.is_outdated else state.result

        def merge(report: Report) -> None:
            nonlocal result
            result = version.merge(report, asked, is_comparison=workflow is tasks.compare, into=result)
            if version is state.version and (chosen == state.request or result is version.result_for(state.request)):
                self._know(job.pieces or self._runner.known)
                state.show_result(result)
            self.tabs.changed.emit()

        def receive(report: Report) -> None:
            if self._is_about(version, report, asked):
                self.keeper.load(version.document, result or version.result_for(asked), partial(merge, report))

        for earlier in [each for each in self.own_analyses() if each.function is workflow]:
            earlier.abandon()
        job.wants_bare_graph = workflow is tasks.inspect and state.report is None and not self._awaited
        if job.wants_bare_graph and self._runner.in_line:
            self._draw_meanwhile(version, asked, receive)
        job.reported.connect(receive)
        job.released.connect(partial(self.keeper.keep_bytes, version))
        job.succeeded.connect(lambda _: self._announce_reexport(version))
        self._analyses.append(job)
        job.ended.connect(lambda: self._analyses.remove(job))
        job.ended.connect(self.analysis_ended.emit)
        self.start(job, in_turn=True)
        self.analysis_started.emit()
        return job

    def follow_file(self) -> None:
        """Call it before starting work on `request.model`: a new export is read, and a lost file's copy is used."""
        if self.is_file_changed and os.path.exists(self._state.version.source):
            self.reload()
        else:
            self.use_copy()

    def use_copy(self) -> None:
        """Point the request at whichever file still holds the version on screen."""
        state = self._state
        if state.has_model and (file := state.version.file) and file != state.request.model:
            state.path = file
            state.set_request(replace(state.request, model=file))

    def start(self, job: Job[T], *, in_turn: bool = False, quiet: bool = False, outlives_file: bool = False) -> Job[T]:
        """Run any job, and leave its result to the caller, who hears of it only while the same version is on screen.

        Work that measures goes `in_turn`. The caller of a `quiet` job shows its failure.
        """
        version = self._state.version
        if in_turn:
            job.failed.connect(lambda _: version.results or self.tabs.discard(version))
        if not quiet:
            job.failed.connect(lambda failure: self.job_failed.emit(job, failure))
        if not outlives_file:
            self._jobs[job] = version
            job.ended.connect(lambda: self._jobs.pop(job))
            job.released.connect(lambda: self.tabs.touch(version.document))
        self._runner.start(job, in_turn, cold=outlives_file)
        self.tabs.changed.emit()
        return job

    def _read(self, document: Document, source: str, request: Request | None) -> Job[Report]:
        """Even a stored answer is asked for again, since the machine may have changed."""
        path = Path(source)
        version = document.newest_of(source) or document.add(Version.of_file(path, "As opened", self.blank_request()))
        if document.is_report or not (version.results or version.sha256):
            self._abandon_jobs(version)
            version.restamp()
        elif not version.is_source_unchanged and (os.path.exists(path) or not version.file):
            # Node ids count from the top of the file, so they mean other nodes once it has changed.
            carried = replace(version.request, settings=replace(version.request.settings, force_cpu=[]))
            carried.trust_config = False  # The config may name other libraries now.
            earlier, version = version, document.add(Version.of_file(path, "Re-exported", carried))
            version.parent = earlier.id
        if request:
            request = with_absolute_paths(request)
            version.request = replace(request, providers=request.providers[:1])
        self._show_quietly(version)
        self._present(version.last_result if document.is_report else version.result_for(version.request))
        if document.is_report:
            return self._read_report(path)
        job = self._inspect(f"Reading {path.name}", request)
        if version.parent and not version.sha256 and not request:
            job.failed.connect(lambda failure: failure.kind == "input" and self._drop_lost_sizes(version))
        return job

    def _drop_lost_sizes(self, version: Version) -> None:
        """A new version may have fixed or renamed the dimensions whose sizes it took over from its parent."""
        request, graph = self._state.request, self._state.graph
        if version is self._state.version and graph:
            is_free = InputDimensions(graph, dict.fromkeys(graph.inputs, 0)).is_known
            own = f"{self._state.stage[0]}/" if self._state.folder else ""
            dims, run_dims = (
                {name: size for name, size in sizes.items() if is_free(name.removeprefix(own))}
                for sizes in (request.dims, request.run_dims)
            )
            if (dims, run_dims) != (request.dims, request.run_dims):
                self._use(replace(request, dims=dims, run_dims=run_dims))

    def _read_report(self, path: Path) -> Job[Report]:
        # Nothing in a saved report ever reaches a request, so no runtime, option or library that it names can run.
        version, job = self._state.version, Job(f"Reading {path.name}", tasks.load_report, path)
        job.failed.connect(lambda _: version.results or self.tabs.discard(version))
        job.succeeded.connect(self._state.show)
        return self.start(job)

    def _show_quietly(self, version: Version) -> None:
        """The caller sees to its report."""
        self._is_opening = True
        try:
            self.tabs.show(version)
        finally:
            self._is_opening = False

    def _fill(self) -> None:
        """Give the version that has just come on screen its report."""
        state, version = self._state, self._state.version
        self._runner.known = {}
        if self._is_opening or state.path is None:
            return
        if not state.has_model:
            self._present(version.last_result)
            if not version.results and version not in self._jobs.values():
                self._read_report(state.path)
        else:
            result = version.result_for(state.request)
            self._present(result or version.last_result)
            if not (result and (result.answers(state.request) or not state.provider)) and not self.own_analyses():
                self._inspect_shown()

    def _present(self, result: Result | None) -> None:
        """Put it on screen: at once if it is in memory, and otherwise when the store has read it."""
        state = self._state

        def show() -> None:
            if result is not self._awaited:
                return
            self._awaited = None
            if result and not result.report:
                self.tabs.show(state.version)  # It was damaged, and is gone.
                return
            if result:
                state.show_result(result)
            self._resume_jobs()
            self.analysis_ended.emit()

        self._awaited = result
        self.keeper.load(state.document, result, show)
        if self._awaited:
            self.analysis_started.emit()

    def _use(self, request: Request) -> Job[Report] | None:
        state = self._state
        state.set_request(request)
        if not state.has_model:
            return None
        for job in filter(is_automatic, self.own_analyses()[::-1]):
            job.abandon()
        result = state.version.result_for(request)
        is_stored = result and not result.report and result.answers(request)
        self._present(result or state.result)
        return None if is_stored or state.is_answered else self._inspect("Inspecting")

    def _inspect(self, title: str, request: Request | None = None) -> Job[Report]:
        self.follow_file()
        return self.analyse(title, tasks.inspect, for_every_stage(request or self._state.request))

    def _inspect_shown(self) -> None:
        version = self._state.version
        if version.source and not version.sha256:
            version.restamp()
        job = self._inspect("Inspecting")
        if version.parent and not version.sha256:
            job.failed.connect(lambda failure: failure.kind == "input" and self._drop_lost_sizes(version))

    def _return_to(self, version: Version, request: Request) -> None:
        if version is self._state.version:
            self._use(replace(request, model=self._state.request.model))
        elif version.document and version in version.document.versions:
            version.request = request
            self.tabs.show(version)

    def _draw_meanwhile(self, version: Version, request: Request, receive: Callable[[Report], None]) -> None:
        """The graph need not wait for another tab's job."""
        job = Job(f"Reading {request.model.name}", tasks.inspect, replace(request, providers=[]))
        job.reported.connect(lambda report: any(each.settings for each in version.results) or receive(report))
        self.start(job, quiet=True)

    @staticmethod
    def _is_about(version: Version, report: Report, request: Request) -> bool:
        """False if the file was replaced while the job waited. The first report tells a version what its files are."""
        sha256 = report.model.sha256
        is_users = bool(version.source) and request.model == Path(version.source)
        if is_unchanged := is_users and version.is_source_unchanged:
            version.stamp(report, sources_of(replace(request, model=Path())).paths)
        version.sha256 = version.sha256 or sha256
        if report.folder:  # Each of its parts has a hash of its own.
            return is_unchanged or not is_users
        return sha256 in ("", version.sha256)

    def _announce_reexport(self, version: Version) -> None:
        if version.source and version.parent and not version.note:
            self.reexported.emit(version)

    def _hold_jobs(self) -> None:
        self._awaited = None
        for job in self._jobs:
            job.hold()

    def _resume_jobs(self) -> None:
        for job, version in list(self._jobs.items()):
            if version is self._state.version:
                job.resume()

    def _abandon_jobs(self, version: Version) -> None:
        for job in [job for job, owner in self._jobs.items() if owner is version][::-1]:
            job.abandon()

    def _know(self, pieces: Pieces) -> None:
        self._runner.known = pieces

    def _note_change(self) -> None:
        # A job's many partial reports are saved once, when it ends.
        if not self._runner.in_line:
            self.keeper.note(self._state.document)

    def _saved_options(self, provider: str) -> dict[str, str]:
        return dict(self._settings.provider_options.get(provider, {}))
