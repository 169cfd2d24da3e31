"""Sessions that the worker runs in a loop of its own, one token after another."""

from collections.abc import Mapping, Sequence

from .session import Session, WorkerFile
from .worker import messages
from .worker.messages import Counted, Handover, LoopStage, LoopSteps
from .worker.values import Values, load_values


class LoopSession(Session):
    """One part of the loop. Use it in a `with` block."""

    def __init__(self, like: Session) -> None:
        vars(self).update(vars(like))
        self._files: list[WorkerFile] = []

    @property
    def handle(self) -> str:
        return self._handle

    def hold(self) -> float:
        """Load the model now. Returns the seconds that it took."""
        return self.worker.ask(messages.Hold(self._as_sent(), self._handle))

    def stage(self, fixed: Values, counted: Mapping[str, Counted], gives: Sequence[Handover], logits: str) -> LoopStage:
        """Its file lasts until `forget_stages`."""
        self._files.append(self._put(fixed))
        return LoopStage(self._as_sent(), self._handle, self._files[-1].name, dict(counted), list(gives), logits)

    def forget_stages(self) -> None:
        self._files.clear()

    def run_loop(
        self,
        stages: Sequence[list[LoopStage]],
        start: list[int],
        steps: int,
        forced: Sequence[int] | None,
        banned: tuple[list[int], list[int]],
        shared_length: int,
        saves_inputs: bool,
    ) -> tuple[LoopSteps, Values]:
        """As `messages.RunLoop` describes. `stages` are the encoders, the first step's and the later ones'.

        Unless `forced` is None, it also returns what was saved.
        """
        (encoders, first, later), file = stages, WorkerFile(self.worker, self.worker.new_name(".npz"))
        tokens, save_to = ([], "") if forced is None else (list(map(int, forced)), file.name)
        task = messages.RunLoop(
            encoders, first, later, start, steps, tokens, *banned, shared_length, self._metered, save_to, saves_inputs
        )
        return self.worker.ask(task), load_values(str(file.path)) if save_to else {}
