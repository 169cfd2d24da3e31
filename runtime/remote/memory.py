"""The providers that another machine had when it was last asked, so that listing them need not wait for it."""

import logging
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from ...model.errors import InputError
from ...model.files import key_of
from ..home import cache_folder, write_record
from ..plugins import list_plugins
from ..results import ProviderStatus
from ..runtimes import Runtime

_FORM = TypeAdapter(dict[str, list[ProviderStatus]])


def remember(runtime: Runtime, statuses: list[ProviderStatus]) -> None:
    with suppress(InputError):  # A home that cannot be written only costs time.
        write_record(_record(runtime), _FORM.dump_python({_setup(runtime): statuses}, mode="json"))


def remembered(runtime: Runtime) -> list[ProviderStatus] | None:
    try:
        return _FORM.validate_json(_record(runtime).read_bytes()).get(_setup(runtime))
    except (OSError, ValueError) as error:
        logging.getLogger(__name__).debug("No providers are remembered: %s", type(error).__name__)
        return None


def _record(runtime: Runtime) -> Path:
    return cache_folder("machines") / f"{runtime.name}.json"


def _setup(runtime: Runtime) -> str:
    return key_of(runtime, [plugin for plugin in list_plugins() if plugin.runtime == runtime.name])
