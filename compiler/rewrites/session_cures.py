"""Cures that leave the model alone: a provider or session option, a pass switched off, or nodes kept on the CPU."""

from dataclasses import dataclass, field, replace

from ...model.graph import Graph
from ...runtime.providers.base import Provider
from ...runtime.results import OptimizationLevel, SessionSettings
from ...runtime.targets import parse_option
from .rewrite import KNOWN_FAULT, Problem

SESSION_CURE_NAMES = ("config", "disable", "keep-on-cpu", "level", "option")


@dataclass(frozen=True)
class SessionCure:
    id: str
    text: str
    options: dict[str, str] = field(default_factory=dict)
    passes: tuple[str, ...] = ()
    level: OptimizationLevel | None = None
    nodes: tuple[str, ...] = ()
    """The ids of those to keep on the CPU."""

    @property
    def key(self) -> str:
        return f"{self.text} {self.nodes}"

    def applied_to(self, settings: SessionSettings) -> SessionSettings:
        return replace(
            settings,
            options=settings.options | self.options,
            disabled_passes=list(dict.fromkeys([*settings.disabled_passes, *self.passes])),
            level=self.level or settings.level,
            force_cpu=list(dict.fromkeys([*settings.force_cpu, *self.nodes])),
        )


def _option(text: str) -> SessionCure:
    key, value = parse_option(text)
    return SessionCure(f"option:{key}", f"Set `{text}`", {key: value})


def without_capture(provider: Provider) -> SessionCure:
    key = provider.graph_capture.partition("=")[0]
    return SessionCure(f"option:{key}", f"Turn graph capture off (`{key}=0`)", {key: "0"})


def without_pass(name: str) -> SessionCure:
    return SessionCure(f"disable:{name}", f"Switch off ONNX Runtime's pass `{name}`", passes=(name,))


def keeping_on_cpu(graph: Graph, nodes: list[str]) -> SessionCure:
    op_type = graph.node[nodes[0]].op_type
    which = f"{op_type} `{graph.label(nodes[0])}`" if len(nodes) == 1 else f"{len(nodes):,} {op_type} nodes"
    return SessionCure(f"keep-on-cpu:{op_type}", f"Keep {which} on the CPU", nodes=tuple(nodes))


def targeted_cures(problem: Problem) -> list[SessionCure]:
    """Those that the problem's diagnosis names. They come before any change to the model."""
    cures = [_option(str(option))] if (option := problem.details.get("option")) else []
    if name := problem.details.get("pass"):
        cures.append(without_pass(str(name)))
    return cures


def blunt_cures(problem: Problem, provider: Provider) -> list[SessionCure]:
    """They slow the whole model down."""
    if problem.code not in KNOWN_FAULT or problem.details.get("fault") in ("overflow", "underflow", "truncation"):
        return []
    plain = SessionCure("level:basic", "Lower ONNX Runtime's optimization level to `basic`", level="basic")
    return [*map(_option, provider.detours), plain]
