"""Providers, one to a file."""

import functools
import sys

from ...model.discovery import modules_in
from .base import Provider


@functools.cache
def known_providers() -> dict[str, Provider]:
    providers: list[Provider] = [module.PROVIDER for module in modules_in(sys.modules[__name__], "PROVIDER")]
    return {provider.id: provider for provider in sorted(providers, key=lambda provider: provider.preference)}


def real_provider(provider: Provider) -> Provider:
    """The one that it predicts, or else itself."""
    return known_providers().get(provider.predicts, provider)


def find_known_provider(name: str) -> Provider | None:
    """By its id, or by ONNX Runtime's name for it."""
    providers = known_providers()
    by_long_name = (each for each in providers.values() if each.execution_provider.lower() == name.lower())
    return providers.get(name.lower()) or next(by_long_name, None)
