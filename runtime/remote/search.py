"""On the other machine: finding a Python that has ONNX Runtime. It runs in any Python from 3.8 on."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

INSTALL_KEY = r"Software\onnxscope"
"""Under HKEY_CURRENT_USER."""
_HAS_IT = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('onnxruntime'))"
_PYTHONS = ("bin/python", "Scripts/python.exe", "python.exe")
_ENVIRONMENTS = (
    "onnxscope/.venv", ".venv", "venv", ".virtualenvs/*", "*conda3", "*conda3/envs/*", "*forge3", "*forge3/envs/*",
    ".conda/envs/*", "micromamba/envs/*",
)  # fmt: skip


def find_python() -> str:
    """Empty if there is none."""
    for python in dict.fromkeys(_candidates()):
        if python == sys.executable:
            if importlib.util.find_spec("onnxruntime"):
                return python
        elif os.path.isfile(python):
            with suppress(OSError, subprocess.TimeoutExpired):
                if not subprocess.run([python, "-c", _HAS_IT], input=b"", capture_output=True, timeout=20).returncode:
                    return python
    return ""


def _candidates() -> Iterator[str]:
    """Our installed copy comes first."""
    if sys.platform == "win32":
        import winreg

        with suppress(OSError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, INSTALL_KEY) as key:
            yield os.path.join(winreg.QueryValueEx(key, "InstallDir")[0], "python", "python.exe")
    ours = filter(None, (shutil.which("onnxscope"), Path.home() / ".local/bin/onnxscope"))
    yield from (str(Path(each).resolve().with_name("python")) for each in ours)
    yield sys.executable
    for folder in os.get_exec_path():
        names = ("python.exe",) if sys.platform == "win32" else ("python3", "python")
        yield from (os.path.abspath(os.path.join(folder, name)) for name in names)
    for pattern in _ENVIRONMENTS:
        yield from (str(folder / python) for folder in sorted(Path.home().glob(pattern)) for python in _PYTHONS)
