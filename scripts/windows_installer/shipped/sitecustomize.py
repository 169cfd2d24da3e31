"""Keeps out the packages that the user installed with `pip install --user` for a Python of the same version.

Python has put them first on its path by now, and run their .pth files. The `._pth` file could prevent that only by
switching `site` off, and then added runtimes would not find their own packages.
"""

import os
import site
import sys


def _is_ours(path: str) -> bool:
    return (os.path.normcase(path) + os.sep).startswith(os.path.normcase(sys.base_prefix) + os.sep)


def _forget_users_packages() -> None:
    sys.path[:] = filter(_is_ours, sys.path)
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        if not all(map(_is_ours, filter(None, [known.get("__file__"), *known.get("__path__", ())]))):
            del sys.modules[name]
    sys.meta_path[:] = (finder for finder in sys.meta_path if finder.__module__ in sys.modules)


if site.ENABLE_USER_SITE:
    site.ENABLE_USER_SITE = False
    if site.USER_SITE in sys.path:
        _forget_users_packages()
