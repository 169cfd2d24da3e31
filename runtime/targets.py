"""Turning what follows `-p` into a provider, a device and a runtime."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from ..model.errors import InputError
from .client import START_TIMEOUT_S, Worker
from .plugins import Plugin, list_plugins
from .providers import find_known_provider, known_providers
from .providers.base import ADAPTER, IO_BINDING, THREADS, Provider
from .providers.other import OtherProvider, id_of
from .results import Environment, Evidence, SessionSettings
from .runtimes import Runtime, find_runtime, list_runtimes, local_runtimes
from .survey import surveyed
from .target_sets import ALL
from .worker.messages import Binding, Description, SessionSpec

_SPEC = re.compile(r"(?P<id>[\w.-]+)(:(?P<index>\d{1,3}))?(@(?P<runtime>[\w.-]+))?(:(?P<late_index>\d{1,3}))?")
SESSION_CONFIG = ("session.", "ep.", "optimization.", "memory.", "mlas.")
# It calls web services and runs no node of a model.
_NOT_FOR_NODES = "AzureExecutionProvider"
EMULATED_PYTHON = (
    "This is an x64 Python, which Windows emulates on this ARM64 PC, so all work on the CPU is slower than it would "
    "be. Use an ARM64 Python."
)
_started_early: dict[object, Worker] = {}


@dataclass(frozen=True)
class Target:
    spec: str
    """As the user wrote it."""
    provider: Provider
    runtime: Runtime
    adapter: int | str
    """The device's position among the provider's, or part of its name."""
    settings: SessionSettings
    library: str = ""
    """The path of a plugin that the user added."""
    custom_op_libraries: tuple[Path, ...] = ()
    usual_threads: int = 0
    """How many the app has where the settings name no number. 0 leaves that to ONNX Runtime."""

    @property
    def worker_key(self) -> tuple[str, str, str, int | str]:
        """Targets with the same key can share a worker."""
        return self.provider.id, self.provider.device, self.runtime.name, self.adapter

    def with_settings(self, settings: SessionSettings) -> "Target":
        return replace(self, settings=settings)

    def binding(self) -> Binding:
        return replace(self.provider.binding(), adapter=self.adapter, plugin_library=self.library)

    def doubts_about_options(self) -> list[str]:
        """Providers ignore keys that they do not know, so a slip of the finger would pass for a result."""
        known = [ADAPTER, IO_BINDING, THREADS, *(option.key for option in self.provider.options)]
        near = ((key, get_close_matches(key, known, 1, 0.85)) for key in self.settings.options if key not in known)
        return [f"The option {key} may be ignored: did you mean {meant[0]}?" for key, meant in near if meant]

    def session_spec(self) -> SessionSpec:
        """`settings` in the form that a worker takes. Raises `InputError` for a bad option."""
        settings = self.settings
        chosen = {key: value for key, value in settings.options.items() if key not in (ADAPTER, IO_BINDING, THREADS)}
        if not re.fullmatch(r"[0-9]{1,3}", threads := settings.options.get(THREADS, str(self.usual_threads))):
            raise InputError(f"The option {THREADS} is a number from 0 to 999, not '{threads}'.")
        config = {key: value for key, value in chosen.items() if key.startswith(SESSION_CONFIG)}
        options = self.provider.provider_options({key: value for key, value in chosen.items() if key not in config})
        if settings.force_cpu:
            forcing = self.provider.force_cpu_options(settings.force_cpu)
            if forcing is None:
                raise InputError(f"{self.provider.title} cannot be told to leave nodes on the CPU.")
            options = options | forcing
        return SessionSpec(
            libraries=[str(path.absolute()) for path in self.custom_op_libraries],
            options=options,
            config=self.provider.session_config | config,
            level=settings.level or self.provider.default_level,
            disabled_passes=settings.disabled_passes,
            bound_io=self.provider.bound_io(settings.options),
            threads=int(threads),
        )

    def start_worker(self, timeout: float = START_TIMEOUT_S) -> Worker:
        if worker := _started_early.pop(self.worker_key, None):
            worker.timeout = timeout
            return worker
        return Worker(self.provider, self.runtime, self.binding(), timeout)

    @contextmanager
    def worker_started_early(self) -> Iterator[None]:
        """Start a worker now, for the first `start_worker` inside the block. It is closed if nobody takes it."""
        _started_early[self.worker_key] = self.start_worker()
        try:
            yield
        finally:
            if unused := _started_early.pop(self.worker_key, None):
                unused.__exit__()

    def identify(self, description: Description) -> tuple[Evidence, Environment]:
        """What a worker really bound, and how far its answers can be trusted."""
        device = self.provider.identify(description, self.settings.options)
        is_predicted = device.evidence == "predicted"
        remarks = description.overwritten, EMULATED_PYTHON * description.is_python_emulated
        return device.evidence, Environment(
            runtime=self.runtime.name,
            execution_provider=(self.provider if is_predicted else description).execution_provider,
            adapter=device.adapter,
            driver=device.driver,
            ort_version=description.ort_version,
            packages=description.packages,
            os=description.os,
            architecture=description.architecture,
            python=description.python,
            provider_options=self.session_spec().options,
            is_remote=bool(self.runtime.machine),
            notes=[*device.notes, *filter(None, remarks), *self.doubts_about_options()],
        )


def parse_option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise InputError(f"'{text}' is not an option: write KEY=VALUE.")
    return key.strip(), value


def resolve_target(spec: str, settings: SessionSettings | None = None, libraries: Sequence[Path] = ()) -> Target:
    """`ID[:N][@RUNTIME][,KEY=VALUE]...`; the options in `spec` win over those in `settings`."""
    name, *own_options = spec.split(",")
    parts = _SPEC.fullmatch(name.strip())
    if not parts:
        raise _no_such_provider(name)
    settings = settings or SessionSettings()
    settings = replace(settings, options=settings.options | dict(map(parse_option, own_options)))
    provider, runtime, library = _locate(parts["id"], find_runtime(parts["runtime"]) if parts["runtime"] else None)
    provider = provider.on(runtime.facts)
    settings = replace(settings, level=settings.level or provider.default_level)
    number = parts["index"] or parts["late_index"]
    adapter = int(number) if number else provider.choose_adapter(settings.options) or 0
    target = Target(spec, provider.configured(settings.options), runtime, adapter, settings, library, tuple(libraries))
    target.session_spec()  # Refuses bad options before any work starts.
    return target


def is_installed(spec: str) -> bool:
    """Whether a runtime or plugin still has that provider, going by their records. It may yet lack its device."""
    try:
        target = resolve_target(spec)
    except InputError as error:
        logging.getLogger(__name__).info("The provider %s is gone: %s", spec, error)
        return False
    return bool(target.library) or target.provider.is_in(target.runtime.contents)


def runtime_for(provider: Provider, runtimes: list[Runtime]) -> Runtime:
    """The first that has the provider; failing that the default one, which will say what it lacks."""
    return next((runtime for runtime in runtimes if provider.is_in(runtime.contents)), runtimes[0])


def other_providers(runtime: Runtime) -> list[Provider]:
    """Those that a runtime offers and that have no file of their own here."""
    contents = runtime.contents
    names = [*contents.execution_providers, *(entry.name for entry in contents.catalog or ())]
    return [OtherProvider(name) for name in names if name != _NOT_FOR_NODES and not find_known_provider(name)]


def _locate(name: str, chosen: Runtime | None) -> tuple[Provider, Runtime, str]:
    known = find_known_provider(name)
    wanted = known.id if known else id_of(name)
    for plugin in list_plugins():
        # A runtime that has the provider itself, and was asked for by name, does not need the library.
        is_passed_over = known and chosen and chosen.name != plugin.runtime and known.is_in(chosen.contents)
        if plugin.id == wanted and not is_passed_over and _is_within_reach(plugin, chosen):
            return plugin.provider, chosen or find_runtime(plugin.runtime), plugin.library
    runtimes = [chosen] if chosen else local_runtimes()
    if known:
        return known, runtime_for(known, runtimes), ""
    for runtime in runtimes:
        for provider in other_providers(runtime if runtime.contents.ort_version else surveyed(runtime)):
            if provider.id == wanted:
                return provider, runtime, ""
    raise _no_such_provider(name)


def _is_within_reach(plugin: Plugin, chosen: Runtime | None) -> bool:
    """Its library is a file of one machine, and another machine is used only where it is named."""
    if chosen and chosen.machine:
        return plugin.runtime == chosen.name
    return not any(each.machine for each in list_runtimes() if each.name == plugin.runtime)


def _no_such_provider(name: str) -> InputError:
    others = [provider.id for runtime in list_runtimes() for provider in other_providers(runtime)]
    ids = dict.fromkeys([*known_providers(), *others, *(plugin.id for plugin in list_plugins()), ALL])
    return InputError(f"There is no provider called '{name}'. Choose from {', '.join(ids)}.")
