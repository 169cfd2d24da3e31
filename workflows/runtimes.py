"""Adding and removing runtimes and plugin libraries."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..model.defaults import DEFAULT_CACHE_GB
from ..model.errors import InputError
from ..runtime import installation
from ..runtime.availability import check_provider, check_target, providers_of_machine
from ..runtime.home import record_name
from ..runtime.installation import adopt_runtime
from ..runtime.plugins import Plugin, plugin_record, save_plugin
from ..runtime.providers import find_known_provider, known_providers
from ..runtime.providers.other import id_of
from ..runtime.recipes import RECIPES
from ..runtime.remote.machines import cached_bytes
from ..runtime.results import Catalog, MachineError, ProviderStatus, RuntimeStatus, SessionSettings
from ..runtime.runtimes import DEFAULT, Runtime, find_runtime, list_runtimes
from ..runtime.survey import surveyed
from ..runtime.targets import Target, other_providers
from ..runtime.windows_ml import catalog_rows, catalog_runtime, download, policy_picks
from .request import Observer


def describe_runtimes() -> list[RuntimeStatus]:
    """Each runtime as it is now, which takes starting it."""
    installation.sweep_unfinished()
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(_described, list_runtimes()))


def _described(runtime: Runtime) -> RuntimeStatus:
    status = _status(surveyed(runtime))
    if runtime.machine and status.contents.ort_version:
        with suppress(MachineError):  # The size of its cache is then not known.
            status.cached_bytes = cached_bytes(runtime)[1]
    return status


def add_runtime(
    name: str,
    python: str | None = None,
    observer: Observer | None = None,
    host: str | None = None,
    cache_gb: float | None = None,
) -> RuntimeStatus:
    """Install the managed runtime of that name, or adopt the Python that the command `python` starts.

    With `host`, that Python is on another machine, and is looked for if it is not given.
    """
    observer = observer or Observer()
    if cache_gb is not None and (host is None or not 0 <= cache_gb < 1e6):
        raise InputError("--cache-gb goes with --ssh, and takes a number of gigabytes, such as 20.")
    if host is not None:
        most_bytes = round(1e9 * (DEFAULT_CACHE_GB if cache_gb is None else cache_gb))
        runtime = installation.add_machine(name, host, python, most_bytes, observer.progress)
        observer.progress("Starting each of its providers")
        providers_of_machine(runtime)
        return _status(runtime)
    if python is None:
        return _status(installation.install_runtime(name, observer.progress))
    observer.progress("Starting that Python")
    return _status(adopt_runtime(name, python))


def remove_runtime(name: str) -> RuntimeStatus:
    """Another machine's cache is cleared if it can be reached. `cached_bytes` is then what is left there."""
    status = _status(runtime := installation.remove_runtime(name))
    if runtime.machine:
        with suppress(MachineError):
            status.cached_bytes = cached_bytes(runtime, clears=True)[1]
    return status


def clear_cache(name: str) -> tuple[int, int]:
    """Delete the models that another machine has kept. Returns the bytes that were freed, and those that are left."""
    runtime = find_runtime(name)
    if not runtime.machine:
        raise InputError(f"The runtime '{runtime.name}' is on this machine, so nothing is copied to it.")
    return cached_bytes(runtime, clears=True)


def add_plugin(
    name: str, library: Path, runtime: str = DEFAULT, device: str = "gpu", observer: Observer | None = None
) -> ProviderStatus:
    """Make a provider's library usable as `-p NAME`. It is kept only if it loads and offers a device."""
    known = find_known_provider(name)
    if known and (known.device == "cpu" or known.binding().stand_in):
        raise InputError(f"'{name}' is one of onnxscope's own providers. Choose another name.")
    host = find_runtime(runtime)
    if not (host.machine or Path(library).is_file()):
        raise InputError(f"There is no file {library}.")
    if device not in ("gpu", "npu", "cpu"):
        raise InputError(f"A plugin's device is gpu, npu or cpu, not '{device}'.")
    # A provider's library needs its neighbours, so on another machine it is a file of that machine.
    path = Path(library).as_posix() if host.machine else str(Path(library).absolute())
    plugin = Plugin(known.id if known else id_of(record_name(name)), name, path, host.name, device)
    spec = f"{plugin.id}@{host.name}" if host.machine else plugin.id
    (observer or Observer()).progress(f"Loading {Path(library).name}")
    status = check_target(Target(spec, plugin.provider.on(host.facts), host, 0, SessionSettings(), plugin.library))[0]
    if not status.available:
        raise InputError(f"{Path(library).name} was not added. {status.reason}")
    save_plugin(plugin)
    return status


def remove_plugin(name: str) -> str:
    """Forget a plugin, and return its id. Its library stays where it is."""
    known = find_known_provider(name)
    record = plugin_record(known.id if known else id_of(record_name(name)))
    if not record.exists():
        raise InputError(f"No plugin called '{name}' has been added.")
    record.unlink()
    return record.stem


def _status(runtime: Runtime) -> RuntimeStatus:
    contents = runtime.contents
    known = (each for each in known_providers().values() if each.is_in(contents) and not each.binding().stand_in)
    others = (each for each in other_providers(runtime) if each.is_in(contents))
    providers = [provider.id for provider in (*known, *others)] if contents.ort_version else []
    if runtime.machine:
        return RuntimeStatus(runtime.name, "remote", list(runtime.command), contents, providers, runtime.machine.host)
    kind = "adopted" if runtime.is_adopted else "managed" if runtime.folder else "default"
    return RuntimeStatus(runtime.name, kind, list(runtime.command), contents, providers)


def describe_catalog(runtime: str = "", observer: Observer | None = None) -> Catalog:
    """The catalog's providers with their states, and the device that each selection policy picks."""
    observer = observer or Observer()
    observer.progress("Opening Windows ML's catalog")
    host = catalog_runtime(runtime)
    if host is None:
        return Catalog(providers=catalog_rows([]), note=_no_catalog(runtime))
    observer.progress("Trying each selection policy")
    return Catalog(host.name, catalog_rows(host.contents.catalog or []), policy_picks(host))


def download_provider(provider: str, runtime: str = "", observer: Observer | None = None) -> ProviderStatus:
    """Have Windows download and install a provider for the whole machine, adding Windows ML if need be. Ask first."""
    observer = observer or Observer()
    observer.progress("Opening Windows ML's catalog")
    host = catalog_runtime(runtime)
    known = find_known_provider(provider)
    can_install = not RECIPES["winml"].why_not_here and all(each.name != "winml" for each in list_runtimes())
    if host is None and not runtime and known and known.in_catalog and can_install:
        host = catalog_runtime(installation.install_runtime("winml", observer.progress).name)
    if host is None:
        raise InputError(_no_catalog(runtime))
    observer.progress(f"Downloading {provider}")
    download(host, provider, lambda fraction: observer.progress(f"Downloading {provider}", fraction))
    observer.progress(f"Starting {provider}")
    return check_provider(f"{provider}@{host.name}")


def _no_catalog(runtime: str) -> str:
    lack = f"The runtime '{runtime}' does not have Windows ML." if runtime else "No runtime has Windows ML."
    return f"{lack} {'Run `onnxscope runtimes add winml`.' if sys.platform == 'win32' else 'It needs Windows 11.'}"
