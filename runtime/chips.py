"""This machine's chips: which providers run on each, or why none does and what gets one."""

from collections.abc import Sequence

from .adapters import Adapter, maker_in, system_adapters
from .providers import find_known_provider
from .results import Chip, ProviderStatus, provider_id
from .targets import EMULATED_PYTHON


def find_chips(statuses: Sequence[ProviderStatus]) -> list[Chip]:
    """NPUs, then GPUs, then the CPU. One that the system does not list is known by the provider that runs on it."""
    statuses = [each for each in statuses if not each.environment.is_remote]
    chips = {each: Chip(each.name, each.device, each.driver) for each in system_adapters()}
    others: dict[tuple[str, str], Chip] = {}
    real = [each for each in statuses if each.available and each.evidence == "hardware"]
    names = {each.name for each in chips}
    for status in sorted(real, key=lambda each: each.environment.adapter not in names):
        name = status.environment.adapter
        chip = _chip_behind(status, chips) or others.setdefault((name, status.device), Chip(name, status.device))
        chip.providers.append(status.id)
        chip.driver = chip.driver or status.environment.driver
    for adapter, chip in chips.items():
        if not chip.providers:
            _explain(chip, adapter, [each for each in statuses if drives(each, adapter)])
    return sorted([*chips.values(), *others.values()], key=lambda chip: ("npu", "gpu", "cpu").index(chip.device))


def idle_npu_warnings(statuses: Sequence[ProviderStatus]) -> list[str]:
    """For a command that chooses providers by itself, and so would pass an NPU over."""
    return [chip.warning for chip in find_chips(statuses) if chip.is_idle_npu]


def drives(status: ProviderStatus, adapter: Adapter) -> bool:
    """Whether the provider is made for such a chip."""
    provider = find_known_provider(provider_id(status.id))
    if provider is None:
        return False
    return adapter.maker in (provider.npu_makers if adapter.device == "npu" else provider.gpu_makers)


def _chip_behind(status: ProviderStatus, chips: dict[Adapter, Chip]) -> Chip | None:
    name = status.environment.adapter
    alike = {adapter: chip for adapter, chip in chips.items() if adapter.device == status.device}
    if same := next((chip for chip in alike.values() if chip.name == name), None):
        return same
    # The system and a provider may spell a name differently.
    maker = maker_in(name)
    likely = [chip for each, chip in alike.items() if (each.maker == maker if maker else drives(status, each))]
    chip = min(likely, key=lambda chip: bool(chip.providers), default=None)
    unnamed = f"{maker} {status.device.upper()}"
    if chip and chip.name == unnamed:
        chip.name = name
    elif chip and name != unnamed and any(each.name == unnamed and chips[each] is chip for each in alike):
        return None  # Where the system gives no names, two of one maker are listed as one.
    return chip


def _explain(chip: Chip, adapter: Adapter, drivers: list[ProviderStatus]) -> None:
    get_driver = f"Install {adapter.maker or 'its maker'}'s newest driver for it."
    offer = next((each for each in drivers if not each.available and (each.recipe or each.can_download)), None)
    broken = next((each for each in drivers if each.did_not_start), None)
    blind = next((each for each in drivers if each.available and each.device == chip.device), None)
    if not adapter.has_driver:
        chip.reason, chip.next_step = "It has no driver.", get_driver
    elif offer:
        chip.reason, chip.next_step, chip.offer = "Its provider is not installed.", offer.next_step, offer
    elif blind and EMULATED_PYTHON in blind.environment.notes:
        chip.reason, chip.next_step = "An x64 Python cannot reach it.", "Use an ARM64 Python."
    elif blind:
        chip.reason, chip.next_step = f"{blind.title} is installed, but does not find it.", get_driver
    elif broken:
        chip.reason, chip.next_step = f"{broken.title} did not start. {broken.reason}", broken.next_step
    elif drivers:
        chip.reason, chip.next_step = f"{drivers[0].title} is missing. {drivers[0].reason}", drivers[0].next_step
    else:
        chip.reason = "onnxscope knows no provider for it."
        chip.next_step = "If its maker has one, add it with `onnxscope providers add NAME LIBRARY`."
