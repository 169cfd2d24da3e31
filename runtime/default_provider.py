"""The provider to use when none is named. Finding it starts every provider, so the answer is remembered."""

import json
import logging
import os
import platform
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from ..model.errors import InputError
from ..model.files import key_of
from .adapters import system_adapters
from .chips import idle_npu_warnings
from .home import cache_folder, write_record
from .plugins import list_plugins
from .providers import known_providers
from .results import Evidence, ProviderStatus
from .runtimes import list_runtimes

_log = logging.getLogger(__name__)

_LIFETIME_S = 24 * 3600
"""Not every new driver leaves a sign that is quick to read."""
_VARIABLES = (
    "PATH", "PYTHONPATH", "LD_", "DYLD_", "ORT_", "VK_", "MESA_", "OCL_", "ZE_", "CUDA_", "NVIDIA_", "HIP_", "HSA_",
    "ROCR_", "WINE",
)  # fmt: skip
"""How the names of variables begin that decide which libraries, drivers and devices a worker finds."""


@dataclass(frozen=True)
class DefaultProvider:
    id: str
    evidence: Evidence | None
    """What it ran on when it was chosen. If a run says otherwise, the choice is out of date."""
    warnings: tuple[str, ...] = ()
    """Of NPUs that were passed over."""


def default_provider(statuses: list[ProviderStatus]) -> str:
    """A real NPU, else another real accelerator, else an emulated one, else the CPU."""
    statuses = [each for each in statuses if not each.environment.is_remote]
    usable = [each for each in statuses if each.evidence in ("hardware", "emulated") and each.device != "cpu"]
    real = [each for each in usable if each.evidence == "hardware"]
    return next((each.id for each in (*(each for each in real if each.device == "npu"), *real, *usable)), "cpu")


def remember_default(statuses: list[ProviderStatus]) -> None:
    chosen = default_provider(statuses)
    evidence: Evidence | None = next((each.evidence for each in statuses if each.id == chosen), None)
    record = asdict(DefaultProvider(chosen, evidence, tuple(idle_npu_warnings(statuses))))
    try:
        write_record(_record(), record | {"setup": _setup(), "time": time.time()})
    except InputError as error:  # A home that cannot be written only costs time.
        _log.warning("The default provider cannot be remembered: %s", error)


def remembered_default() -> DefaultProvider | None:
    """None if providers have not been listed lately, or if something has changed since."""
    try:
        record = json.loads(_record().read_bytes())
        if record["setup"] == _setup() and 0 <= time.time() - record["time"] < _LIFETIME_S:
            return DefaultProvider(str(record["id"]), record["evidence"], tuple(map(str, record["warnings"])))
    except (OSError, ValueError, TypeError, KeyError) as error:
        _log.debug("No default provider is remembered: %s", error)
    return None


def _record() -> Path:
    return cache_folder("providers") / "default.json"


def _setup() -> str:
    """A digest of all that could change the choice and is quick to read. Runtimes list their packages."""
    setup = [
        platform.node(),
        list(known_providers()),
        [asdict(each) for each in (*list_runtimes(), *list_plugins(), *system_adapters())],
        {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)},
    ]
    return key_of(json.dumps(setup, sort_keys=True))
