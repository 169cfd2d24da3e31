"""List the providers that this runtime has built in, and those in Windows ML's catalog."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import onnxruntime as ort

from ..catalog import catalog_providers
from ..sessions import Host


def _entry(provider: Any) -> dict[str, str]:
    version = ""
    with suppress(OSError):  # One that is not downloaded may have none.
        version = provider.version
    return {"name": provider.name, "state": provider.ready_state.name, "version": version}


def run(host: Host) -> dict[str, Any]:
    catalog = catalog_providers()
    return {
        "execution_providers": ort.get_available_providers(),
        "catalog": None if catalog is None else [_entry(provider) for provider in catalog],
    }
