"""Sessions that the worker runs in a loop of its own, one token after another."""

from collections.abc import Mapping, Sequence

from .session import Session, WorkerFile
from .worker import messages
from .worker.messages import Counted, Handover, LoopStage, LoopSteps, RunLoop
from .worker.values import Values, load_values


class LoopSession(Session):
    """One part of the loop. Use it in a `with` block."""

    def __init__(self, like: Session) -> None:
        vars(self).update(vars(like))
        self._files: list[WorkerFile] = []

    @property
    def handle(self) -> str:
        return self._handle

    @property
    def metered(self) -> messages.Metered:
        return self._metered

    def hold(self) -> float:
        """Load the model now. Returns the seconds that it took."""
        return self.worker.ask(messages.Hold(self._as_sent(), self._handle))

    def stage(self, fixed: Values, counted: Mapping[str, Counted], gives: Sequence[Handover], logits: str) -> LoopStage:
        """Its file lasts until `forget_stages`."""
        self._files.append(self._put(fixed))
        return LoopStage(self._as_sent(), self._handle, self._files[-1].name, dict(counted), list(gives), logits)

    def forget_stages(self) -> None:
        self._files.clear()

    def run_loop(self, task: RunLoop, saves: bool) -> tuple[LoopSteps, Values]:
        """With `saves`, also what `RunLoop.save_to` describes."""
        file = WorkerFile(self.worker, self.worker.new_name(".npz"))
        task.save_to = file.name if saves else ""
        steps = self.worker.ask(task)
        return steps, load_values(str(file.path)) if saves else {}
