"""Checking and timing candidates on the provider. Each is loaded once, and stays so for as long as it is the best."""

from contextlib import ExitStack

from ...profiler.timing.breakdown import of_stopwatch
from ...profiler.timing.diagnosis import Limit, limits_of
from ...profiler.timing.latency import measure_latencies
from ...profiler.timing.results import Latency, Timing
from ...runtime.session import Session
from ...runtime.worker.messages import QUIET
from ..search.candidates import Candidate
from ..search.fidelity import Fidelity, Named

_SECONDS_FOR_PHASES = 0.1


class Bench:
    """Its methods raise `ProviderError`."""

    def __init__(self, fidelity: Fidelity) -> None:
        self._fidelity = fidelity
        self._loaded: dict[Candidate, tuple[Session, ExitStack]] = {}

    def load(self, candidate: Candidate) -> tuple[list[Named], float]:
        """Its outputs on every sample, and the milliseconds to the first of them."""
        holder = ExitStack()
        session = holder.enter_context(self._fidelity.session_of(candidate.runs[0]).with_changes(config=QUIET))
        self._loaded[candidate] = session, holder
        outputs, seconds = self._fidelity.outputs_on(session, candidate.model)
        return outputs, seconds * 1000

    def time(self, rivals: list[Candidate], seconds: float) -> list[Latency]:
        """In turns. Each one's run keeps its result."""
        sessions = (self._loaded[each][0] if each in self._loaded else each.runs[0].live.session for each in rivals)
        feeds = (self._fidelity.feeds(each.model) for each in rivals)
        latencies = measure_latencies(list(zip(sessions, feeds, strict=True)), seconds)
        for candidate, latency in zip(rivals, latencies, strict=True):
            candidate.runs[0].latency = latency
        return latencies

    def limits(self, candidate: Candidate) -> list[Limit]:
        """What the time of a loaded one goes on, as the diagnosis ranks it from the phases of a run."""
        session, feeds = self._loaded[candidate][0], self._fidelity.feeds(candidate.model)
        parts = of_stopwatch(session.time(feeds, _SECONDS_FOR_PHASES).samples) if session.provider.queues_work else {}
        return list(limits_of(Timing(sum(parts.values()), parts), session.provider.device))

    def time_alone(self, candidate: Candidate, seconds: float) -> float:
        """In a new process. A rival's turns leave the caches cold, which a fast model feels."""
        self.keep_only(None)
        candidate.runs[0].live.session.worker.stop()
        return self.time([candidate], seconds)[0].median_ms

    def keep_only(self, kept: Candidate | None) -> None:
        for candidate in [each for each in self._loaded if each is not kept]:
            self._loaded.pop(candidate)[1].close()
