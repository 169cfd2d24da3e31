"""Every rewrite in `rules/`."""

import importlib
import pkgutil
from functools import cache

from . import rules
from .rewrite import Rewrite


@cache
def all_rewrites() -> dict[str, Rewrite]:
    """By name, in the order in which they are tried."""
    found: list[Rewrite] = []
    for entry in pkgutil.iter_modules(rules.__path__):
        module = importlib.import_module(f"{rules.__name__}.{entry.name}")
        found += [
            item()
            for item in vars(module).values()
            if isinstance(item, type) and issubclass(item, Rewrite) and item.__module__ == module.__name__
        ]
    return {rewrite.name: rewrite for rewrite in sorted(found, key=lambda rewrite: (rewrite.order, rewrite.name))}
