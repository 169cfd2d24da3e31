"""A session that is used as an app would use it: alone in a new process, and loaded once from the user's own file."""

from dataclasses import replace
from typing import TypeVar

from ..model.reader import Model
from ..model.sniffing import text_form
from .client import OnEvent
from .results import ProviderError
from .session import Session, WorkerFile
from .worker import messages
from .worker.messages import ColdRun, EnergyTicks, MemoryReading, PausedRuns, SessionSpec
from .worker.values import Values

T = TypeVar("T")


class AppSession(Session):
    """Use it in a `with` block, and call `start_cold` first. That ends the worker's process, and all that it holds."""

    def __init__(self, like: Session, model: Model, on_event: OnEvent = None) -> None:
        vars(self).update(vars(like))
        self._model, self._on_event = model, on_event
        pins = [each for each in model.info.dimensions if each.pinned]
        self._pins = {each.name: each.value for each in pins}
        self.needs_edits = bool(
            self.target.settings.force_cpu or any(each.name in each.uses for each in pins) or text_form(model.path)
        )
        """ONNX Runtime cannot make this session from the file as it is."""

    def start_cold(self, feeds: Values) -> tuple[float, ColdRun]:
        """The milliseconds to import ONNX Runtime and find the device, and the rest of the way to a result."""
        metered, inputs = self._metered, self._send(feeds)
        runs = self._runs(inputs, 0)
        import_ms = self.worker.restart_untried().start_ms
        return import_ms, self._ask(messages.StartCold(runs, metered))

    def watch_memory(self, feeds: Values, seconds: float, most_runs: int) -> list[MemoryReading]:
        inputs = self._send(feeds)
        return self._ask(messages.WatchMemory(self._runs(inputs, seconds), self._metered, most_runs))

    def count_energy(self, feeds: Values, seconds: float) -> EnergyTicks | None:
        """None where the device has no counter."""
        inputs = self._send(feeds)
        return self._ask(messages.CountEnergy(self._runs(inputs, seconds), self._metered))

    def time_paused(self, feeds: Values, seconds: float, pause_ms: float) -> PausedRuns:
        inputs = self._send(feeds)
        return self._ask(messages.TimePaused(self._runs(inputs, seconds), pause_ms))

    def time_size(self, feeds: Values, seconds: float) -> list[float]:
        """The milliseconds of the first run on these inputs, and of at least two more."""
        inputs = self._send(feeds)
        return self._ask(messages.TimeSize(self._runs(inputs, seconds)))

    @property
    def _loads_the_file(self) -> bool:
        """The working copy maps its weights from their file, as ONNX Runtime does only with external data."""
        return not (len(self._model.stamps) > 1 or self.needs_edits)

    def _ask(self, task: messages.Task[T]) -> T:
        try:
            return self.worker.ask(task, None, self._on_event)
        except ProviderError as error:
            if self._loads_the_file:  # So the error has the file's own names, and not ids.
                named = (node for node in self._model.graph.nodes if f"Name:'{node.name}'" in error.failure.detail)
                error.failure.node = next((node.id for node in named if node.name), None)
            raise

    def _runs(self, inputs: WorkerFile, seconds: float) -> messages.Runs:
        return messages.Runs(self._as_sent(), self._handle, inputs.name, seconds)

    def _as_sent(self, verbose: bool = False) -> SessionSpec:
        if not self._loads_the_file:
            return super()._as_sent(verbose)
        path = self._model.path.resolve()
        folder = self.worker.share_weights(path.parent, {path.name})
        spec = replace(self._spec, model=f"{folder}/{path.name}", weights_dir=folder, libraries=self._libraries)
        return replace(spec, by_path=True, pins=self._pins)

    def _send(self, feeds: Values) -> WorkerFile:
        if not self._loads_the_file:
            return super()._send(feeds)
        return self._put({self._model.graph.tensors[name].name: value for name, value in feeds.items()})
