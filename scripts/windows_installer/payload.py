"""Gathers what is installed: a Windows Python with the C++ runtime, our wheels and uv, and their notices."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from .notices import NSIS, conda_parts, wheel_parts, write_notices
from .tools import CONSTRAINTS, HERE, PROJECT, PYTHON, ROOT, BuildError, PartsUnavailable, Tools, pins, run, say


@dataclass(frozen=True)
class Architecture:
    name: str
    conda: str
    processor: str
    """As uv and Zig call it."""


ARCHITECTURES = {
    "x64": Architecture("x64", "win-64", "x86_64"),
    "arm64": Architecture("arm64", "win-arm64", "aarch64"),
}

# Windows 10 has the C runtime (ucrt) itself, and never loads another.
UNSHIPPED_CONDA_PACKAGES = ("pip", "tk", "ucrt", "tzdata", "ca-certificates")
_UNUSED_IN_PYTHON = (
    "Lib/test", "Lib/idlelib", "Lib/tkinter", "Lib/turtle*", "Lib/ensurepip",
    "DLLs/*test*", "DLLs/xx*", "DLLs/_tkinter*", "DLLs/tcl*", "DLLs/tk*", "DLLs/zlib1.dll", "DLLs/instrumented",
)  # fmt: skip
_UNUSED_IN_WHEELS = (
    "bin", ".lock", "*.dist-info/direct_url.json", "*.dist-info/uv_*.json", "numpy/**/tests", "sympy/**/tests",
    "mpmath/tests", "networkx/**/tests", "onnx/test", "onnx/backend/test/data", "pyqtgraph/examples", "**/*.lib",
    "**/*.pdb", "PySide6/*.pyi", "shiboken6/include", "share",
)  # fmt: skip
# pyqtgraph loads the last three. The rest of Qt (QML, Designer and so on) is four fifths of its size.
QT_MODULES = ("Core", "Gui", "Widgets", "Svg", "OpenGL", "OpenGLWidgets", "Test")
_QT_PLUGINS = ("iconengines", "imageformats", "platforms", "styles")
_QT_KEPT = re.compile(
    rf"Qt6?({'|'.join(QT_MODULES)})\.(dll|pyd)|pyside6\.abi3\.dll|(msvcp|vcruntime)140.*|.*\.py|plugins|support"
)


def gather(payload: Path, architecture: Architecture, tools: Tools) -> None:
    python, site = payload / "python", payload / "python/Lib/site-packages"
    with tempfile.TemporaryDirectory(dir=payload.parent) as name:
        work = Path(name)
        say(f"{architecture.name}: fetching Python {PYTHON} and the C++ runtime")
        failure = f"Python {PYTHON} for {architecture.conda} could not be had from conda-forge."
        tools.conda(work / "conda", "--platform", architecture.conda, f"python={PYTHON}", failure=failure)
        lay_out_python(work / "conda", python)
        say(f"{architecture.name}: fetching the wheels")
        _install_wheels(site, _build_wheel(work, tools), architecture, tools)
        parts = [*conda_parts(work / "conda", UNSHIPPED_CONDA_PACKAGES), *wheel_parts(site), NSIS]
    write_notices(payload / "THIRD-PARTY-NOTICES.txt", parts)
    (python / "Scripts").mkdir()
    shutil.move(site / "bin/uv.exe", python / "Scripts")
    _remove(site, _UNUSED_IN_WHEELS)
    _trim_qt(site / "PySide6")
    say(f"{architecture.name}: compiling the Python files")
    # Compiled now, the first start is as quick as any. Unchecked, since an installer does not keep exact times.
    flags = ("-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", payload)
    run(tools.python, "-m", "compileall", *flags, python / "Lib", failure="A Python file does not compile.")


def lay_out_python(conda: Path, python: Path) -> None:
    """Turns a conda environment into a Python that needs no activation and sees nothing of the user's own."""
    for folder in ("Lib", "DLLs"):
        shutil.copytree(conda / folder, python / folder, ignore=shutil.ignore_patterns("__pycache__", "site-packages"))
    for file in (*conda.glob("python*.exe"), *conda.glob("*.dll")):
        if not file.name.startswith(("api-ms-", "ucrtbase")):
            shutil.copy(file, python)
    # Beside the modules that need them, Windows finds these without a PATH.
    for file in conda.glob("Library/bin/*.dll"):
        if not (conda / file.name).exists():
            shutil.copy(file, python / "DLLs")
    if not (python / "msvcp140.dll").exists():
        raise PartsUnavailable("This Python came without the C++ runtime, msvcp140.dll.")
    _remove(python, _UNUSED_IN_PYTHON)
    for script in HERE.glob("shipped/*.py"):
        shutil.copy(script, python / "Lib")
    # With this file, Python takes no paths from PYTHONPATH, PYTHONHOME, the registry or the current folder, be it
    # started as a job, as a worker, over SSH or for an added runtime. sitecustomize.py does the rest.
    python_library(python).with_suffix("._pth").write_text("Lib\nDLLs\nimport site\n", newline="\r\n")


def python_library(python: Path) -> Path:
    return next(python.glob("python3[0-9]*.dll"))


def _build_wheel(work: Path, tools: Tools) -> Path:
    """From a copy, since setuptools would add whatever an earlier build left in `build/`."""
    source = work / "source"
    for folder in PROJECT["tool"]["setuptools"]["package-dir"].values():
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    command = (tools.program("uv"), "build", "--wheel", "--python", tools.python, "--out-dir", work / "wheel", source)
    run(*command, failure="The wheel of onnxscope could not be built.")
    return next((work / "wheel").glob("*.whl"))


def _install_wheels(site: Path, wheel: Path, architecture: Architecture, tools: Tools) -> None:
    """It fails if the pinned onnxruntime-genai asks for another ONNX Runtime than the pinned one."""
    run(
        tools.program("uv"), "pip", "install", "--python", tools.python, "--target", site, "--link-mode=copy",
        f"--python-platform={architecture.processor}-pc-windows-msvc", "--only-binary=:all:",
        "--constraints", CONSTRAINTS.name, f"{wheel}[genai]",
        failure=f"The wheels for {architecture.name} could not be had.", kind=PartsUnavailable, cwd=ROOT,
    )  # fmt: skip
    installed = {re.sub(r"[-_.]+", "-", each.name).lower(): each.version for each in distributions(path=[str(site)])}
    if loose := [f"{name}=={version}" for name, version in installed.items() if name not in ("onnxscope", *pins())]:
        raise BuildError(f"Everything that is shipped must be pinned. Add to constraints.txt: {', '.join(loose)}")


def _trim_qt(folder: Path) -> None:
    _remove(folder, tuple(each.name for each in folder.iterdir() if not _QT_KEPT.fullmatch(each.name)))
    plugins = folder / "plugins"
    _remove(plugins, tuple(each.name for each in plugins.iterdir() if each.name not in _QT_PLUGINS))
    _remove(plugins, ("imageformats/qpdf.dll", "platforms/qdirect2d.dll"))


def _remove(folder: Path, patterns: tuple[str, ...]) -> None:
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
