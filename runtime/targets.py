"""Turning what follows `-p` into a provider, a device and a runtime."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ..model.errors import InputError
from .providers import known_providers
from .providers.base import Provider
from .results import SessionSettings
from .runtimes import DEFAULT, Runtime, find_runtime

_SPEC = re.compile(r"(?P<id>[\w.-]+)(:(?P<index>\d{1,3}))?(@(?P<runtime>[\w.-]+))?(:(?P<late_index>\d{1,3}))?")
_SESSION_CONFIG = ("session.", "ep.", "optimization.", "memory.", "mlas.")


@dataclass(frozen=True)
class Target:
    spec: str
    """As the user wrote it."""
    provider: Provider
    runtime: Runtime
    device_index: int
    settings: SessionSettings

    def with_settings(self, settings: SessionSettings) -> "Target":
        return replace(self, settings=settings)

    def session_arguments(self) -> dict[str, Any]:
        """`settings` in the form that the worker's `open_session` takes."""
        config = {key: value for key, value in self.settings.options.items() if key.startswith(_SESSION_CONFIG)}
        options = self.provider.provider_options({k: v for k, v in self.settings.options.items() if k not in config})
        if self.settings.force_cpu:
            forcing = self.provider.force_cpu_options(self.settings.force_cpu)
            if forcing is None:
                raise InputError(f"{self.provider.title} cannot be told to leave nodes on the CPU.")
            options = options | forcing
        disabled = self.settings.disabled_passes
        return {"options": options, "config": config, "level": self.settings.level, "disabled_passes": disabled}


def parse_option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise InputError(f"'{text}' is not an option: write KEY=VALUE.")
    return key.strip(), value


def resolve_target(spec: str, settings: SessionSettings | None = None) -> Target:
    """`ID[:N][@RUNTIME][,KEY=VALUE]...`; the options in `spec` win over those in `settings`."""
    name, *own_options = spec.split(",")
    parts = _SPEC.fullmatch(name.strip())
    provider = known_providers().get(parts["id"].lower()) if parts else None
    if not parts or not provider:
        raise InputError(f"There is no provider called '{name}'. Choose from {', '.join(known_providers())}.")
    settings = settings or SessionSettings()
    settings = replace(settings, options=settings.options | dict(map(parse_option, own_options)))
    index = int(parts["index"] or parts["late_index"] or 0)
    target = Target(spec, provider, find_runtime(parts["runtime"] or DEFAULT), index, settings)
    target.session_arguments()  # Refuses bad options before any work starts.
    return target
