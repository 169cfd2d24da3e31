"""Windows ML's catalog of providers, and the devices that ONNX Runtime's selection policies pick."""

from collections.abc import Callable
from dataclasses import replace

from ..model.errors import InputError
from .providers import find_known_provider, known_providers
from .providers.other import OtherProvider
from .results import CatalogEntry, CatalogRow, PolicyPick
from .runtimes import Runtime, find_runtime, local_runtimes
from .survey import cpu_worker, surveyed
from .worker.messages import AskPolicies, Download, Picks

# A download reports no progress while Windows unpacks it.
_DOWNLOAD_TIMEOUT_S = 1800.0
_WANTED = {
    "PREFER_GPU": "GPU",
    "MAX_PERFORMANCE": "GPU",
    "PREFER_NPU": "NPU",
    "MAX_EFFICIENCY": "NPU",
    "MIN_OVERALL_POWER": "NPU",
}


def catalog_runtime(name: str = "") -> Runtime | None:
    """The named runtime, or else the first that has Windows ML, looked into afresh."""
    candidates = [find_runtime(name)] if name else local_runtimes()
    fresh = (surveyed(runtime) for runtime in candidates if name or "windowsml" in runtime.contents.packages)
    return next((runtime for runtime in fresh if runtime.contents.catalog is not None), None)


def catalog_rows(entries: list[CatalogEntry]) -> list[CatalogRow]:
    """Windows ML lists only what suits the machine, so the rest of what it has is added as `not-offered`."""
    rows = {
        provider.id: CatalogRow(provider.id, provider.title, "not-offered", note=provider.catalog_note)
        for provider in known_providers().values()
        if provider.in_catalog
    }
    for entry in entries:
        provider = find_known_provider(entry.name) or OtherProvider(entry.name)
        row = rows.get(provider.id) or CatalogRow(provider.id, provider.title, entry.state)
        rows[provider.id] = replace(row, state=entry.state, version=entry.version, name=entry.name)
    return list(rows.values())


def download(runtime: Runtime, provider_id: str, on_progress: Callable[[float], None]) -> None:
    """Raises `ProviderError` if Windows cannot download it."""
    rows = catalog_rows(runtime.contents.catalog or [])
    row = next((row for row in rows if provider_id.lower() in (row.id, row.name.lower())), None)
    if row is None:
        raise InputError(f"Windows ML has no '{provider_id}'. It has {', '.join(each.id for each in rows)}.")
    if row.state == "not-offered":
        raise InputError(f"Windows ML does not offer {row.title} for this machine's hardware and Windows version.")
    with cpu_worker(runtime) as worker:
        worker.ask(Download(row.name), _DOWNLOAD_TIMEOUT_S, lambda event: on_progress(event.fraction or 0))
    surveyed(runtime)


def policy_picks(runtime: Runtime) -> list[PolicyPick]:
    with cpu_worker(runtime) as worker:
        picks = worker.ask(AskPolicies())
    return [_pick(policy, picks) for policy in picks.providers]


def _pick(policy: str, picks: Picks) -> PolicyPick:
    if policy in picks.errors:
        return PolicyPick(policy, problem=picks.errors[policy])
    name = picks.providers[policy]
    provider = find_known_provider(name) or OtherProvider(name)
    # A session names its provider but not its device, which the policy takes by type and then by speed.
    own = [device for device in picks.devices if device.execution_provider == name]
    wanted = _WANTED.get(policy, "CPU")
    own.sort(key=lambda device: (device.type != wanted, int(device.metadata.get("DxgiHighPerformanceIndex", 0))))
    return PolicyPick(policy, provider.id, *((own[0].type.lower(), own[0].name) if own else ()))
