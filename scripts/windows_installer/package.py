"""Turns a payload into an installer: adds the launchers and the list of files, and runs NSIS."""

import re
import shutil
import tempfile
from pathlib import Path, PureWindowsPath
from string import Template

from .payload import Architecture, python_library
from .tools import HERE, ROOT, VERSION, Tools, run, say

COMPRESSIONS = {
    "best": ("SetCompressor /SOLID lzma", "SetCompressorDictSize 64"),
    "quick": ("SetCompressor zlib",),
    "none": ("SetCompress off",),
}


def build_installer(
    payload: Path, architecture: Architecture, tools: Tools, output: Path, compression: str, version: str = VERSION
) -> None:
    say(f"{architecture.name}: making the launchers, and packing")
    output.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, so that it can be renamed into place. Tools get plain names, whatever the folders are called.
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".building-") as name:
        work = Path(name)
        (work / "payload").symlink_to(payload.absolute())
        _draw_pictures(work, tools)
        _build_launchers(work, architecture, tools, version)
        entries = list_entries(payload)
        (work / "onnxscope-files.txt").write_text("\n".join(entries) + "\n", encoding="utf-16-le", newline="\r\n")
        facts = {
            "VERSION": version,
            "VERSION_NUMBERS": ".".join(_numbers(version)),
            "ARCHITECTURE": architecture.name,
            "LONGEST_NAME": max(map(len, entries)),
            "SIZE_KB": sum(each.stat().st_size for each in payload.rglob("*") if each.is_file()) // 1024,
        }
        run(
            "makensis", "-NOCD", "-WX", "-V2", "-INPUTCHARSET", "UTF8", "-XTarget amd64-unicode",
            *(f"-X{line}" for line in COMPRESSIONS[compression]), *(f"-D{key}={facts[key]}" for key in facts),
            HERE / "onnxscope.nsi", failure="NSIS failed.", cwd=work, variables={"LC_ALL": "C.UTF-8"},
        )  # fmt: skip
        (work / "installer.exe").replace(output)


def list_entries(payload: Path) -> list[str]:
    """In an order in which they can be removed: the files, then the folders from the inside out, each ending in \\."""
    paths = sorted(payload.rglob("*"), key=lambda path: (path.is_file(), path), reverse=True)
    return [str(PureWindowsPath(path.relative_to(payload))) + "\\" * path.is_dir() for path in paths]


def _numbers(version: str) -> list[str]:
    """Windows wants four."""
    return [*re.split(r"[^\d.]", version)[0].strip(".").split("."), "0", "0", "0"][:4]


def _draw_pictures(work: Path, tools: Tools) -> None:
    failure = "The icon could not be drawn."
    svg = ROOT / "resources/icons/app.svg"
    run(tools.program("resvg"), "--width=768", svg, work / "icon.png", failure=failure)
    run(tools.python, "-P", HERE / "pictures.py", failure=failure, cwd=work)


def _build_launchers(work: Path, architecture: Architecture, tools: Tools, version: str) -> None:
    failure = "The launchers could not be compiled."
    for name in ("launcher.c", "launcher.manifest"):
        shutil.copy(HERE / name, work)
    resources = Template((HERE / "launcher.rc").read_text(encoding="utf-8"))
    (work / "launcher.rc").write_text(resources.substitute(version=version, numbers=",".join(_numbers(version))))
    # Zig would first spend minutes on building a resource compiler of its own.
    windres = tools.program("x86_64-w64-mingw32-windres")
    run(windres, "--preprocessor=cat", "-O", "res", "launcher.rc", "launcher.res", failure=failure, cwd=work)

    library = python_library(work / "payload/python").name
    (work / "payload/bin").mkdir(exist_ok=True)
    for name, subsystem in (("onnxscope.exe", "console"), ("onnxscope-window.exe", "windows")):
        run(
            tools.zig_folder / "zig", "build-exe", "-target", f"{architecture.processor}-windows-gnu",
            "-OReleaseSmall", "-fno-compiler-rt", "-fno-ubsan-rt", "-fentry=start", "--subsystem", subsystem,
            "-isystem", tools.zig_folder / "lib/libc/include/any-windows-any",
            f'-DPYTHON_LIBRARY=L"{library}"', f"-DWINDOWED={int(subsystem == 'windows')}",
            "-cflags", "-ffreestanding", "-Wall", "-Werror", "--", "launcher.c", "launcher.res",
            "-lkernel32", "-lshell32", "-luser32", f"-femit-bin={name}", failure=failure, cwd=work,
            variables=dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(work / "zig")),
        )  # fmt: skip
        shutil.copy(work / name, work / "payload/bin")
