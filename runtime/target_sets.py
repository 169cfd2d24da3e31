"""`-p all`: the accelerators that can be asked on this machine."""

from collections.abc import Sequence

from ..model.errors import InputError
from .providers import find_known_provider
from .results import ProviderStatus, provider_id

ALL = "all"


def stands_for_many(spec: str) -> bool:
    """`all`, or `all@RUNTIME` for those of one runtime."""
    return spec.partition(",")[0].partition("@")[0].strip().lower() == ALL


def every_accelerator(statuses: Sequence[ProviderStatus]) -> list[str]:
    """Each device in each runtime of this machine. A model goes to another only where that is named."""
    return _accelerators(_of_runtime(ALL, statuses))


def _accelerators(statuses: Sequence[ProviderStatus]) -> list[str]:
    """Emulated ones too. A prediction counts only where the real provider is missing."""
    usable = [each for each in statuses if each.available and each.device != "cpu"]
    real = {provider_id(each.id) for each in usable}
    return [each.id for each in usable if predicted_id(each.id) not in real]


def with_all_spelt_out(specs: Sequence[str], statuses: Sequence[ProviderStatus]) -> list[str]:
    """The order stays, and a provider that is also named by itself comes only once."""
    spelt = (each for spec in specs for each in (_members(spec, statuses) if stands_for_many(spec) else [spec]))
    return list(dict.fromkeys(spelt))


def left_out_of_all(specs: Sequence[str], statuses: Sequence[ProviderStatus]) -> list[str]:
    """A sentence for each accelerator that `all` would stand for, had it started."""
    among = {each.id: each for spec in filter(stands_for_many, specs) for each in _of_runtime(spec, statuses)}
    broken = (each for each in among.values() if each.did_not_start and each.device != "cpu" and each.id not in specs)
    return [f"{each.id} is left out, since it did not start. {each.reason} {each.next_step}".strip() for each in broken]


def predicted_id(spec: str) -> str:
    """The id of the real provider, if this one only predicts."""
    return provider.predicts if (provider := find_known_provider(provider_id(spec))) else ""


def runtime_in(spec: str) -> str:
    return spec.partition("@")[2].strip().lower()


def _of_runtime(spec: str, statuses: Sequence[ProviderStatus]) -> list[ProviderStatus]:
    if runtime := runtime_in(spec):
        return [each for each in statuses if each.environment.runtime == runtime]
    return [each for each in statuses if not each.environment.is_remote]


def _members(spec: str, statuses: Sequence[ProviderStatus]) -> list[str]:
    if "," in spec:
        raise InputError(f"'{spec}' gives options to every provider. Use --option, or name the provider they are for.")
    runtime = runtime_in(spec)
    found = _accelerators(_of_runtime(spec, statuses))
    remote = (each for each in _of_runtime(spec, statuses) if each.environment.is_remote)
    if not found and (down := [each.id for each in remote if each.did_not_start and each.device != "cpu"]):
        return down  # Their runs then say what is wrong with the machine.
    if not found:
        where = f"in a runtime called '{runtime}'" if runtime else "here"
        raise InputError(f"No accelerator can be asked {where}. `onnxscope providers` says how to get one.")
    return found
