"""Session settings to try once no rewrite has helped, the least drastic first."""

from collections.abc import Iterator
from dataclasses import replace

from ...compiler.passes.catalogue import SWITCHABLE, can_disable
from ...compiler.placement.ort_log import parse_log
from ...compiler.rewrites.rewrite import BROKEN, Problem
from ...compiler.rewrites.session_cures import SessionCure, blunt_cures, keeping_on_cpu, without_capture, without_pass
from ...runtime.providers import real_provider
from ...runtime.results import ProviderError
from .candidates import TargetRun, lookalikes


def last_resorts(subject: TargetRun, problem: Problem) -> Iterator[SessionCure]:
    provider, graph = subject.target.provider, subject.model.graph
    if subject.live.is_capture_blocked:
        yield without_capture(real_provider(provider))
        return
    if name := _pass_at_fault(subject):
        yield without_pass(name)
    yield from blunt_cures(problem, provider)
    if problem.code in BROKEN and provider.force_cpu_options([]) is not None:
        for nodes in (problem.nodes, lookalikes(graph, problem.nodes[0])):
            yield keeping_on_cpu(graph, nodes)


def _pass_at_fault(subject: TargetRun) -> str | None:
    """A pass without which a failure goes away, found by halving."""
    live, failure = subject.live, subject.run.error
    if failure is None:
        return None
    settings = subject.target.settings
    # A pass that ends the load never gets to log that it changed the graph.
    suspects = [*parse_log(live.placer.raw_log).passes, *(SWITCHABLE if failure.stage == "load" else ())]
    suspects = [name for name in dict.fromkeys(suspects) if can_disable(name) and name not in settings.disabled_passes]

    def works_without(names: list[str]) -> bool:
        live.observer.progress("Trying without ONNX Runtime's passes")
        session = live.session.with_settings(replace(settings, disabled_passes=[*settings.disabled_passes, *names]))
        try:
            session.load(verbose=False) if failure.stage == "load" else session.run(live.workload.feeds)
        except ProviderError:
            return False
        return True

    if not suspects or not works_without(suspects):
        return None
    while len(suspects) > 1:
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = first if works_without(first) else second
    return suspects[0]
