"""Where settings, runtimes and caches live."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("ONNXSCOPE_HOME")
    return Path(chosen).absolute() if chosen else platformdirs.user_data_path("onnxscope", appauthor=False)


def cache_folder(name: str) -> Path:
    """A folder whose contents can be deleted at any time. It may not exist yet."""
    return home() / "cache" / name
