"""Which providers can be used on this machine, found by starting each."""

from concurrent.futures import ThreadPoolExecutor

from ..model.errors import InputError
from .client import Worker
from .providers import known_providers
from .results import ProviderError, ProviderStatus
from .targets import resolve_target

_TIMEOUT_S = 120.0


def check_provider(spec: str) -> ProviderStatus:
    target = resolve_target(spec)
    provider = target.provider
    status = ProviderStatus(spec, provider.title, provider.device, available=False, options=list(provider.options))
    try:
        with Worker(target, _TIMEOUT_S) as worker:
            status.evidence, status.environment = worker.identify()
        status.available = True
    except ProviderError as error:
        status.reason = provider.explain_error(error.failure.detail) or error.failure.message
        status.next_step = provider.how_to_get()
    return status


def list_providers() -> list[ProviderStatus]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(check_provider, known_providers()))


def default_provider(statuses: list[ProviderStatus]) -> str:
    """A real accelerator, else an emulated one, else the CPU."""
    usable = [status for status in statuses if status.available and status.device != "cpu"]
    return min(usable, key=lambda status: status.evidence != "hardware").id if usable else "cpu"


def why_unavailable(spec: str) -> str | None:
    try:
        return check_provider(spec).reason or None
    except InputError as error:
        return str(error)
