"""One request being answered: its model, its workers and its report. Every workflow builds on this."""

import copy
import importlib.metadata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..model.faults.finder import find_faults
from ..model.faults.memory import Memory
from ..model.folders.results import StageName, stage_title
from ..model.reader import Model, file_sha256, read_model
from ..report.document import Report, Stage
from ..report.verdict import verdict_for
from ..runtime.client import Worker
from ..runtime.results import MachineError, SessionSettings
from ..runtime.session import Session
from ..runtime.targets import Target, resolve_target
from .blame import assign_blame
from .destinations import sources_of
from .machines import cpu_with_room, least_memory, take_turns
from .promises import Promises, without_promise
from .request import Naming, Observer, Request
from .runs import LiveRun, Workload, workload_for

if TYPE_CHECKING:
    from .stages import Stages


class Analysis:
    """Use it in a `with` block: its workers and temporary files end with the block.

    Raises `InputError` for what the user must change. A provider's failure goes into its run instead.
    """

    workload: Workload
    """The model at the request's sizes, with its inputs."""
    report: Report
    waited_s: float
    """For its turn on other machines. That counts against no time limit."""

    def __init__(self, request: Request, observer: Observer | None = None, prepared: Workload | None = None) -> None:
        """`prepared` is the request's model where it has been read and given its sizes and inputs already."""
        self.request, self._prepared = request, prepared
        self.observer = Naming(observer or Observer())
        self.folder: Stages | None = None
        """For a folder, this analysis is of the main stage, and its report is of the whole."""
        self.targets = self._resolve_targets()
        self._whole, self._stages = self, list[Self]()
        self._workers: dict[object, Worker] = {}
        self._cleanup = ExitStack()

    def _resolve_targets(self) -> list[Target]:
        return [self.target_for(spec, self.request.settings) for spec in self.request.providers]

    def target_for(self, spec: str, settings: SessionSettings) -> Target:
        """A folder's config has settings of its own for this stage's part."""
        target = resolve_target(spec, settings, self.request.custom_op_libraries)
        own = self.folder.settings_for(self.request.part, target.provider, settings) if self.folder else settings
        target = target if own is settings else resolve_target(spec, own, self.request.custom_op_libraries)
        return replace(target, usual_threads=self.folder.usual_threads(target.provider)) if self.folder else target

    @property
    def model(self) -> Model:
        return self.workload.model

    @property
    def memory(self) -> Memory:
        return least_memory(self.targets)

    @property
    def generates(self) -> bool:
        """Whether the request is about a language model as a whole, and not about one part or phase of it."""
        folder = self.folder
        return bool(folder and folder.opened.info.generates_text and folder.asked == folder.opened.info.stages)

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._cleanup:
            if isinstance(error, MachineError):
                self.note_stop(error)

    def note_stop(self, error: BaseException) -> None:
        """If the work stopped because a machine went out of reach, its runs say so."""
        if isinstance(error, MachineError):
            error.report = self.report
            for run in self.report.runs:
                if run.environment.runtime == error.runtime:
                    run.error = error.failure
                    run.verdict = verdict_for(run, self.model.info)
            self.publish()

    def _open(self) -> None:
        self.observer.progress("Reading the model")
        if path := self.request.folder():
            self._enter_folder(path)
        request, prepared, folder = self.request, self._prepared, self.folder
        if prepared:
            model, make_workload = prepared.model, lambda: prepared
        elif folder:
            model, make_workload = folder.opened.models[request.part], partial(folder.workload, folder.main)
        else:
            model = read_model(request.model)
            make_workload = partial(workload_for, model, request)
        self.report = Report.model_construct(
            version=importlib.metadata.version("onnxscope"),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            folder=folder and folder.opened.info,
            part=request.part or None,
            phase=request.phase,
            model=model.info,
            graph=model.graph,
            sources=sources_of(request, *model.stamps, *(folder.opened.files if folder else ())),
        )
        self.publish()
        if self.targets and not model.info.problems:
            self.worker(self.targets[0])  # It starts up while shapes are inferred.
        self._size(model, make_workload)
        self.publish()
        self.waited_s = take_turns(self.targets, self.worker)

    def _enter_folder(self, path: Path) -> None:
        from .stages import Stages  # All that is for folders would slow the start for a single file.

        folder = self.folder = Stages(self.request, path)
        request = folder.request_for(folder.main)
        libraries = [*request.custom_op_libraries, *dict.fromkeys(folder.opened.layout.libraries)]
        self.request = replace(request, custom_op_libraries=libraries).require_valid()
        self.targets = self._resolve_targets()

    def _size(self, model: Model, make_workload: Callable[[], Workload]) -> None:
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(lambda: model.info.sha256 or file_sha256(model.path))
            self.observer.progress("Inferring shapes")
            self.workload = make_workload()
            self.model.info.faults = find_faults(self.model, self.memory)
            self._cpu = cpu_with_room(self.model, self.memory)
            for fault in self.model.info.faults if self.model.info.compiled_for else ():
                fault.advice = without_promise(fault.advice)
            self.model.info.sha256 = model.info.sha256 = digest.result()
        self.report.model, self.report.graph = self.model.info, self.model.graph

    def stages(self) -> list[Self]:
        """One for each stage that the request asks for, in the order in which they run. A single file is its own.

        They share this one's workers, and their runs join its report.
        """
        if self.folder and not self._stages:
            from .fitting import foresee_memory

            self._stages = [self._stage(self.folder, name) for name in self.folder.asked]
            foresee_memory(self.folder, self.targets, self.request.memory_bytes, self.session)
            self.publish()
        return self._stages or [self]

    def _stage(self, folder: "Stages", name: StageName) -> Self:
        if name == folder.main:
            return self
        stage = copy.copy(self)
        stage.request = replace(folder.request_for(name), custom_op_libraries=self.request.custom_op_libraries)
        stage.report = self.report.model_copy(update={"part": name[0], "phase": name[1], "runs": [], "stages": None})
        stage.targets = stage._resolve_targets()
        stage._size(folder.opened.models[name[0]], lambda: folder.workload(name))
        self.report.stages = [*(self.report.stages or ()), Stage(*name, stage.model.info, stage.model.graph)]
        return stage

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Meanwhile, progress says which of a folder's stages this is."""
        stages = self._whole.stages()
        if stages[1:]:
            title = stage_title(self.request.part, self.request.phase)
            self.observer.subject = f"{title} ({stages.index(self) + 1} of {len(stages)})"
        try:
            yield
        finally:
            self.observer.subject = ""

    def publish(self) -> None:
        self.observer.publish(self._whole.report)

    def worker(self, target: Target) -> Worker:
        """Targets that differ only in their settings share one."""
        key = target.worker_key
        if key not in self._workers:
            self._workers[key] = self._cleanup.enter_context(target.start_worker(self.request.timeout))
            self._workers[key].progress = self.observer.progress
        return self._workers[key]

    def session(self, target: Target, model: Model | None = None) -> Session:
        model = model or self.model
        session = Session(self.worker(target), target, model.proto, model.weights_dir)
        # A single step has a buffer for each output. A cache that is updated in place leaves those unwritten.
        return session.without_replay() if model.step.shares_cache and target.provider.in_place_caches else session

    def cpu_session(self, model: Model | None = None) -> Session:
        """On the CPU, with ONNX Runtime's own defaults."""
        return self.session(resolve_target(self._cpu, libraries=self.request.custom_op_libraries), model)

    def side_run(self, target: Target, workload: Workload | None = None) -> LiveRun:
        """A run that is not in the report, of the request's model or another. Nothing has been asked of it yet."""
        workload = workload or self.workload
        return LiveRun(workload, self.session(target, workload.model), self.observer)

    def add_run(self, target: Target) -> LiveRun:
        """The report's next run. Nothing has been asked of it yet."""
        own = (mine for mine, whole in zip(self.targets, self._whole.targets, strict=False) if whole is target)
        run = self.side_run(target if self._whole is self else next(own, target))
        if self.folder:
            run.find_traps = self.folder.traps_of(self.request.part).find
        promises = Promises(run.model)

        def show() -> None:
            promises.withdraw_empty(run.result)
            self.publish()

        run.on_change, run.on_failure = show, lambda: assign_blame(run, self.cpu_session)
        run.result.part, run.result.phase = self.report.part, self.report.phase
        run.is_reported = True
        self.report.runs.append(run.result)
        if self._whole is not self:
            self._whole.report.runs.append(run.result)
        return run
