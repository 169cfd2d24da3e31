"""Windows ML: what its catalog offers, and downloading from it."""

import sys

from ..model.errors import InputError
from ..runtime.availability import check_provider
from ..runtime.results import Catalog, ProviderStatus
from ..runtime.windows_ml import catalog_rows, catalog_runtime, download, policy_picks
from .request import Observer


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
    """Have Windows download and install a provider for the whole machine. Ask the user first."""
    observer = observer or Observer()
    observer.progress("Opening Windows ML's catalog")
    host = catalog_runtime(runtime)
    if host is None:
        raise InputError(_no_catalog(runtime))
    observer.progress(f"Downloading {provider}")
    download(host, provider, lambda fraction: observer.progress(f"Downloading {provider}", fraction))
    observer.progress(f"Starting {provider}")
    return check_provider(f"{provider}@{host.name}")


def _no_catalog(runtime: str) -> str:
    lack = f"The runtime '{runtime}' does not have Windows ML." if runtime else "No runtime has Windows ML."
    return f"{lack} {'Run `onnxscope runtimes add winml`.' if sys.platform == 'win32' else 'It needs Windows 11.'}"
