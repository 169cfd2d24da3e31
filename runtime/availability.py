"""Which providers can be used on this machine and on others, found by starting each."""

import logging
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..model.errors import InputError
from .adapters import system_adapters
from .chips import drives
from .default_provider import remember_default
from .plugins import Plugin, list_plugins
from .providers import known_providers
from .providers.base import Provider
from .recipes import RECIPES, Recipe
from .results import NO_RUNTIME, Environment, MachineError, ProviderError, ProviderStatus, provider_id
from .runtimes import DEFAULT, Runtime, list_runtimes, local_runtimes
from .survey import look_into, surveyed
from .targets import Target, other_providers, resolve_target, runtime_for
from .worker.builds import GET_CPP_RUNTIME, NO_CPP_RUNTIME
from .worker.messages import Description

_log = logging.getLogger(__name__)

_AT_ONCE = 4


def check_provider(spec: str) -> ProviderStatus:
    return check_target(resolve_target(spec))[0]


def check_target(target: Target) -> list[ProviderStatus]:
    """The target's status, then that of each further real device that its provider has."""
    provider = target.provider
    try:
        with target.start_worker() as worker:
            first = _status(target.spec, provider, True, target.library)
            first.evidence, first.environment = target.identify(worker.describe())
            return [first, *_further_devices(target, first, worker.describe())]
    except MachineError as error:
        return [_out_of_reach(target.spec, provider, target.runtime, error.failure.message, error.failure.blame_reason)]
    except ProviderError as error:
        failure = error.failure
        known = provider.explain_error(failure.detail, error.log)
        _log.info("%s did not start: %s", target.spec, failure.detail or failure.message)
        status = _status(target.spec, provider, False, target.library)
        status.did_not_start = provider.is_in(target.runtime.contents) or bool(target.library)
        status.reason = f"{provider.title}: {known}" if known and known[0].islower() else known or failure.message
        status.detail = failure.detail
        if NO_CPP_RUNTIME in failure.message:
            status.reason, status.next_step = NO_CPP_RUNTIME, GET_CPP_RUNTIME
        elif target.runtime.name != DEFAULT and not look_into(target.runtime).ort_version:
            status.reason = f"The runtime '{target.runtime.name}' no longer works. {failure.message}"
            status.next_step = f"Run `onnxscope runtimes remove {target.runtime.name}`, then add it again."
        elif status.did_not_start:
            status.next_step = f"It needs {provider.needs}." if provider.needs else provider.how_to_get()
        else:
            status.next_step = provider.how_to_get()
        status.environment.runtime, status.environment.is_remote = target.runtime.name, bool(target.runtime.machine)
        return [status]


def list_providers(ask: Container[str] | None = ()) -> list[ProviderStatus]:
    """Every provider that we know or that a runtime offers, once for each runtime and device that has it.

    Another machine may be switched off, so its providers are as they were last seen, unless its runtime's name is in
    `ask`. None asks all. The best provider of this machine is remembered as the default.
    """
    others = [runtime for runtime in list_runtimes() if runtime.machine]
    with ThreadPoolExecutor(max(len(others), 1)) as pool:
        elsewhere = [pool.submit(providers_of_machine, each, ask is None or each.name in ask) for each in others]
        here, there = _providers_here(), [status for each in elsewhere for status in each.result()]
    for status in (each for each in here if each.reason == NO_RUNTIME):
        if twin := next((each.id for each in there if each.available and provider_id(each.id) == status.id), None):
            status.next_step = f"`-p {twin}` uses it on another machine. {status.next_step}"
    return here + there


def providers_of_machine(runtime: Runtime, afresh: bool = True) -> list[ProviderStatus]:
    """Only those that its runtime has. They are started one at a time."""
    from .remote.memory import remember, remembered

    if not afresh and (known := remembered(runtime)) is not None:
        return known
    fresh = surveyed(runtime)
    runtime = fresh if fresh.contents.ort_version else runtime
    plugins = {plugin.id: plugin.provider for plugin in list_plugins() if plugin.runtime == runtime.name}
    offered = (*known_providers().values(), *other_providers(runtime))
    built_in = {each.id: each for each in offered if each.is_in(runtime.contents) and not each.binding().stand_in}
    statuses = []
    for provider in sorted((built_in | plugins).values(), key=lambda provider: provider.preference):
        spec = f"{provider.id}@{runtime.name}"
        if runtime is not fresh:
            statuses.append(_out_of_reach(spec, provider, runtime, fresh.contents.problem))
            continue
        variants = (status for each in provider.on(runtime.facts).variants for status in _check(f"{spec},{each}"))
        statuses += [*_check(spec), *(status for status in variants if status.available)]
    if runtime is fresh:
        remember(runtime, statuses)
    return statuses


def _out_of_reach(spec: str, provider: Provider, runtime: Runtime, reason: str, next_step: str = "") -> ProviderStatus:
    status = replace(_status(spec, provider, False), reason=reason, next_step=next_step, did_not_start=True)
    return replace(status, environment=Environment(runtime.name, is_remote=True))


def _providers_here() -> list[ProviderStatus]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runtimes = list(pool.map(_up_to_date, local_runtimes()))
        providers = dict(known_providers())
        for runtime in runtimes:
            providers |= {other.id: other for other in other_providers(runtime)}
        plugins = {plugin.id: plugin.provider for plugin in _plugins_here()}
        specs = {each.id: _specs(each, runtimes, each.id in plugins) for each in (plugins | providers).values()}
        checks = {spec: pool.submit(_check, spec) for each in specs.values() for spec in each}
    statuses = []
    for provider in sorted((plugins | providers).values(), key=lambda provider: provider.preference):
        found = [status for spec in specs[provider.id] for status in checks[spec].result()]
        # A variant is a further offer, so its absence is not worth a line.
        statuses += [each for each in found if each.available or "," not in each.id] or [_missing(provider, runtimes)]
    remember_default(statuses)
    return statuses


def _plugins_here() -> list[Plugin]:
    elsewhere = {runtime.name for runtime in list_runtimes() if runtime.machine}
    return [plugin for plugin in list_plugins() if plugin.runtime not in elsewhere]


def _check(spec: str) -> list[ProviderStatus]:
    try:
        return check_target(resolve_target(spec))
    except InputError as error:
        return [ProviderStatus(spec, spec, "gpu", available=False, reason=str(error), did_not_start=True)]


def _up_to_date(runtime: Runtime) -> Runtime:
    """The default runtime's record goes out of date with its packages, so it can be trusted. A catalog cannot."""
    contents = runtime.contents
    if runtime.name == DEFAULT and contents.ort_version and contents.catalog is None:
        return runtime
    fresh = surveyed(runtime)
    # The providers of one that has broken stay listed, each with the reason.
    return fresh if fresh.contents.ort_version else runtime


def _specs(provider: Provider, runtimes: list[Runtime], is_plugin: bool) -> list[str]:
    homes = [runtime for runtime in runtimes if provider.is_in(runtime.contents)]
    if provider.binding().stand_in:
        homes = homes[:1]
    plain = None if is_plugin else runtime_for(provider, runtimes)
    specs = [provider.id] * is_plugin
    specs += [provider.id if runtime is plain else f"{provider.id}@{runtime.name}" for runtime in homes]
    return [each for spec in specs for each in (spec, *(f"{spec},{variant}" for variant in provider.variants))]


def _status(spec: str, provider: Provider, available: bool, library: str = "") -> ProviderStatus:
    status = ProviderStatus(spec, provider.title, provider.device, available, library=library)
    status.options, status.number_form = list(provider.options), provider.number_forms[0]
    return status


def _further_devices(target: Target, first: ProviderStatus, description: Description) -> list[ProviderStatus]:
    if target.provider.device == "cpu" or target.provider.binding().stand_in or description.vulkan_adapters:
        return []
    statuses = []
    for index, device in enumerate(description.devices):
        if index and not device.virtual:
            bound = target.provider.identify(replace(description, device=device), target.settings.options)
            spec = f"{target.provider.id}:{index}{target.spec.removeprefix(target.provider.id)}"
            environment = replace(first.environment, adapter=bound.adapter, driver=bound.driver, notes=bound.notes)
            statuses.append(replace(first, id=spec, evidence=bound.evidence, environment=environment))
    return statuses


def _instead_of(recipe: Recipe, provider: Provider) -> str:
    """Advice must not name a runtime that cannot be installed here."""
    advice = provider.how_to_get()
    return recipe.why_not_here if f"runtimes add {recipe.name}`" in advice else advice


def _missing(provider: Provider, runtimes: list[Runtime]) -> ProviderStatus:
    status = _status(provider.id, provider, False)
    status.reason, status.next_step = NO_RUNTIME, provider.how_to_get()
    catalogs = [runtime.contents.catalog for runtime in runtimes if runtime.contents.catalog is not None]
    offered = {entry.name.lower() for catalog in catalogs for entry in catalog}
    recipe = RECIPES.get(provider.recipe or ("winml" if provider.in_catalog and not catalogs else ""))
    installed = next((each for each in runtimes if recipe and each.name == recipe.name), None)
    npus = system_adapters() if provider.npu_makers else ()
    npu = next((each for each in npus if each.device == "npu" and drives(status, each)), None)
    if provider.execution_provider.lower() in offered:
        status.reason, status.can_download = "Windows ML offers it, but has not downloaded it.", True
        status.next_step = f"Run `onnxscope providers download {provider.id}`."
    elif recipe and not recipe.why_not_here and not installed:
        if npu and not provider.recipe:  # The download brings Windows ML with it.
            status.can_download, status.next_step = True, f"Run `onnxscope providers download {provider.id}`."
        else:
            status.recipe = recipe.name
    elif provider.in_catalog and catalogs:
        status.reason, status.next_step = "Windows ML does not offer it here.", f"It needs {provider.needs}."
    elif recipe and recipe.why_not_here and provider.recipe:
        status.next_step = _instead_of(recipe, provider)
    if npu and (status.recipe or status.can_download):
        status.idle_npu = npu.name
    for runtime in runtimes:
        if (
            recipe
            and recipe.build != "onnxruntime"
            and recipe.build in runtime.contents.packages
            and runtime.contents.problem
        ):
            status.reason = f"In the runtime '{runtime.name}', {runtime.contents.problem}"
    return status
