"""The check's report as it is handed to strangers."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any

from ...report.exports.markdown import document
from ...report.provider_check import ProviderCheck
from ...report.scrubbing import machine_aliases, text_scrubber
from ...report.sections.provider_check import check_sections
from ...runtime.plugins import list_plugins
from ...runtime.runtimes import list_runtimes

_IDENTIFIERS = re.compile(
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # A GPU's UUID
    r"|\b([0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b"  # A network card's address
    r"|\b(serial([ _]?(number|no\.?))?|s/n|luid|uuid)[ \"']*[:=#][ \"']*[\w:-]+"
    r"|\bserial[ _]?number \w*\d[\w-]*"
    r"|\b(PCI|ACPI|USB)\\+[\w&]+\\+[\w&]+",  # Windows' name for one particular device
    re.IGNORECASE,
)


def shareable(check: ProviderCheck) -> tuple[str, str]:
    """As Markdown and as JSON, without the user's or a machine's name, folders or serial numbers."""
    clean = _changed(check, _scrubber(check))
    return document("onnxscope's provider check", check_sections(clean)), json.dumps(asdict(clean), indent=1)


def _scrubber(check: ProviderCheck) -> Callable[[str, str], str]:
    runtimes = list_runtimes()
    options = [option.partition("=")[2] for each in check.providers for option in each.id.split(",")]
    commands = [word for runtime in runtimes for word in runtime.command]
    # People name a runtime after its owner, its project or its host.
    aliases = {each.name: f"own{number}" for number, each in enumerate((x for x in runtimes if x.is_adopted), 1)}
    aliases |= machine_aliases(())
    scrub = text_scrubber([*options, *commands, *(plugin.library for plugin in list_plugins())], aliases)
    return lambda field, text: (
        aliases.get(text, text) if field == "runtime" else scrub(_IDENTIFIERS.sub("private", text))
    )


def _changed(value: Any, change: Callable[[str, str], str], field: str = "") -> Any:
    """A copy, with `change` made to every text in it. That is given the name of the text's field too."""
    if isinstance(value, str):
        return change(field, value)
    if isinstance(value, list):
        return [_changed(each, change) for each in value]
    if isinstance(value, dict):
        return {key: _changed(each, change) for key, each in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        # Words of our own stay, or a user called "hardware" would change what the report says.
        own = ("evidence", "outcome", "kind", "stage", "blame", "device")
        names = (each.name for each in fields(value) if each.name not in own)
        return replace(value, **{name: _changed(getattr(value, name), change, name) for name in names})
    return value
