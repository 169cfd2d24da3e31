"""One request being answered: its model, its workers and its report. Every workflow builds on this."""

import importlib.metadata
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from ..model.faults.finder import find_faults
from ..model.inputs.loading import load_inputs
from ..model.reader import Model, file_sha256, read_model
from ..model.shapes import with_dimensions
from ..report.document import Report
from ..runtime.client import Worker
from ..runtime.session import Session
from ..runtime.targets import Target, resolve_target
from .blame import assign_blame
from .destinations import sources_of
from .promises import Promises, without_promise
from .request import Observer, Request
from .runs import LiveRun, Workload


class Analysis:
    """Use it in a `with` block: its workers and temporary files end with the block.

    Raises `InputError` for what the user must change. A provider's failure goes into its run instead.
    """

    workload: Workload
    """The model at the request's sizes, with its inputs."""
    report: Report

    def __init__(self, request: Request, observer: Observer | None = None, prepared: Workload | None = None) -> None:
        """`prepared` is the request's model where it has been read and given its sizes and inputs already."""
        self.request, self._prepared = request, prepared
        self.observer = observer or Observer()
        self.targets = [
            resolve_target(spec, request.settings, request.custom_op_libraries) for spec in request.providers
        ]
        self._workers: dict[object, Worker] = {}
        self._cleanup = ExitStack()

    @property
    def model(self) -> Model:
        return self.workload.model

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _open(self) -> None:
        request = self.request
        self.observer.progress("Reading the model")
        model = self._prepared.model if self._prepared else read_model(Path(request.model))
        self.report = Report.model_construct(
            version=importlib.metadata.version("onnxscope"),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            model=model.info,
            graph=model.graph,
            sources=sources_of(request, *model.stamps),
        )
        self.publish()
        if self.targets and not model.info.problems:
            self.worker(self.targets[0])  # It starts up while shapes are inferred.
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(file_sha256, model.path)
            self.observer.progress("Inferring shapes")
            self.workload = self._prepared or self._workload_for(model)
            self.model.info.faults = find_faults(self.model)
            for fault in self.model.info.faults if self.model.info.compiled_for else ():
                fault.advice = without_promise(fault.advice)
            self.model.info.sha256 = digest.result()
        self.report.model, self.report.graph = self.model.info, self.model.graph
        self.publish()

    def _workload_for(self, model: Model) -> Workload:
        request = self.request
        supplied = load_inputs(model, request.inputs, request.dims, request.images)
        return Workload(with_dimensions(model, request.dims, request.run_dims, supplied), supplied, request.seed)

    def publish(self) -> None:
        self.observer.publish(self.report)

    def worker(self, target: Target) -> Worker:
        """Targets that differ only in their settings share one."""
        key = target.worker_key
        if key not in self._workers:
            self._workers[key] = self._cleanup.enter_context(target.start_worker(self.request.timeout))
        return self._workers[key]

    def session(self, target: Target, model: Model | None = None) -> Session:
        model = model or self.model
        return Session(self.worker(target), target, model.proto, model.weights_dir)

    def cpu_session(self, model: Model | None = None) -> Session:
        """On the CPU, with ONNX Runtime's own defaults."""
        return self.session(resolve_target("cpu", libraries=self.request.custom_op_libraries), model)

    def side_run(self, target: Target, workload: Workload | None = None) -> LiveRun:
        """A run that is not in the report, of the request's model or another. Nothing has been asked of it yet."""
        workload = workload or self.workload
        return LiveRun(workload, self.session(target, workload.model), self.observer)

    def add_run(self, target: Target) -> LiveRun:
        """The report's next run. Nothing has been asked of it yet."""
        run = self.side_run(target)
        promises = Promises(run.model)

        def show() -> None:
            promises.withdraw_empty(run.result)
            self.publish()

        run.on_change, run.on_failure = show, lambda: assign_blame(run, self.cpu_session)
        self.report.runs.append(run.result)
        return run
