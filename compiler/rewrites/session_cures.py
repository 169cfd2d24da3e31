"""Cures that leave the model alone: a provider or session option, or a pass switched off."""

from dataclasses import dataclass, field, replace

from ...runtime.results import OptimizationLevel, SessionSettings
from ...runtime.targets import Target, parse_option
from .rewrite import KNOWN_FAULT, Problem

# Options that route round a provider's faster kernels, and so round the faults in them.
_DETOURS = {
    "dml": ("disable_metacommands=true", "ep.dml.disable_graph_fusion=1"),
    "webgpu": ("preferredLayout=NCHW",),
}
SESSION_CURE_NAMES = ("disable", "level", "option")
_LEVELS = {"none": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "layout": "ENABLE_LAYOUT"}


@dataclass(frozen=True)
class SessionCure:
    id: str
    text: str
    options: dict[str, str] = field(default_factory=dict)
    passes: tuple[str, ...] = ()
    level: OptimizationLevel | None = None

    @property
    def key(self) -> str:
        return self.text

    def applied_to(self, settings: SessionSettings) -> SessionSettings:
        return replace(
            settings,
            options=settings.options | self.options,
            disabled_passes=list(dict.fromkeys([*settings.disabled_passes, *self.passes])),
            level=self.level or settings.level,
        )


def _option(text: str) -> SessionCure:
    key, value = parse_option(text)
    return SessionCure(f"option:{key}", f"Set `{text}`", {key: value})


def targeted_cures(problem: Problem) -> list[SessionCure]:
    """Those that the problem's diagnosis names. They come before any change to the model."""
    cures = [_option(str(option))] if (option := problem.details.get("option")) else []
    if name := problem.details.get("pass"):
        cures.append(SessionCure(f"disable:{name}", f"Switch off ONNX Runtime's pass `{name}`", passes=(str(name),)))
    return cures


def blunt_cures(problem: Problem, provider_id: str) -> list[SessionCure]:
    """They slow the whole model down, so they come last."""
    if problem.code not in KNOWN_FAULT:
        return []
    plain = SessionCure("level:basic", "Lower ONNX Runtime's optimization level to `basic`", level="basic")
    return [*map(_option, _DETOURS.get(provider_id, ())), plain]


def python_lines(before: Target, after: Target) -> str:
    """What to add to the code that creates the session; empty if the settings are the same."""
    old, new = before.session_arguments(), after.session_arguments()
    config = {key: value for key, value in new["config"].items() if old["config"].get(key) != value}
    if new["disabled_passes"] != old["disabled_passes"]:
        config["optimization.disable_specified_optimizers"] = ";".join(new["disabled_passes"])
    lines = [f"session_options.add_session_config_entry({key!r}, {value!r})" for key, value in config.items()]
    if new["level"] != old["level"]:
        level = f"onnxruntime.GraphOptimizationLevel.ORT_{_LEVELS[new['level']]}"
        lines.append(f"session_options.graph_optimization_level = {level}")
    for key, value in new["options"].items():
        if old["options"].get(key) != value:
            lines.append(f"provider_options[{key!r}] = {value!r}  # for {after.provider.execution_provider}")
    return "\n".join(lines)
