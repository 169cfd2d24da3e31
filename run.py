"""Set onnxscope up in .venv and start it. It needs nothing but Python 3.11 to 3.14.

python run.py [ARGUMENTS]     open the window, or run any onnxscope command
python run.py test [OPTIONS]  run the tests; the options go to pytest
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
# ONNX Runtime has packages for these, if they are 64-bit and not free-threaded. Keep pyproject.toml the same.
VERSIONS = ("3.14", "3.13", "3.12", "3.11")
# Packages are built for one kind of Python. This prints it, as in "3.12 win-arm64".
SAY_KIND = (
    "import sys, sysconfig as c; "
    "print('%d.%d' % sys.version_info[:2] + 't' * bool(c.get_config_var('Py_GIL_DISABLED')), c.get_platform())"
)

# What Qt loads on Linux and its wheels do not bring: the library, then its package for apt, dnf and pacman.
QT_LIBRARIES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
}
INSTALLERS = (("apt-get", "install", "-y"), ("dnf", "install", "-y"), ("pacman", "-S", "--needed", "--noconfirm"))
COMMANDS_WITHOUT_A_WINDOW = {path.stem for path in (ROOT / "app" / "commands").glob("[!_]*.py")} - {"open"}


def missing_libraries() -> list[str]:
    missing = []
    for library in QT_LIBRARIES if sys.platform == "linux" else ():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(library)
    return missing


def library_install_commands(libraries: list[str]) -> list[list[str]]:
    """Empty where the system has no package manager that we know."""
    for column, installer in enumerate(INSTALLERS):
        if shutil.which(installer[0]):
            packages = sorted({QT_LIBRARIES[library][column] for library in libraries})
            refresh = [["apt-get", "update"]] if installer[0] == "apt-get" else []
            return [*refresh, [*installer, *packages]]
    return []


def install_system_libraries() -> None:
    missing = missing_libraries()
    if not missing or sys.platform == "win32":
        return
    say(f"Qt needs these system libraries, which are missing: {', '.join(missing)}")
    commands = library_install_commands(missing)
    if not commands:
        sys.exit("Install them with your package manager, then run this again.")
    if os.geteuid() != 0:
        commands = [["sudo", *command] for command in commands]
        shown = " && ".join(" ".join(command) for command in commands)
        if not sys.stdin.isatty() or input(f"Run `{shown}`? [y/N] ").strip().lower() not in ("y", "yes"):
            sys.exit(f"Install them with `{shown}`, then run this again.")
    for command in commands:
        run_step(command, "The system libraries could not be installed.")


def own_kind() -> str:
    free_threaded = "t" * bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    return f"{sys.version_info[0]}.{sys.version_info[1]}{free_threaded} {sysconfig.get_platform()}"


def kind_of(python: list[str]) -> str:
    """Empty for one that does not start."""
    try:
        return subprocess.run(
            [*python, "-c", SAY_KIND], stdin=subprocess.DEVNULL, capture_output=True, text=True
        ).stdout.strip()
    except OSError:
        return ""


def is_supported(kind: str) -> bool:
    version, _, system = kind.partition(" ")
    return version in VERSIONS and system != "win32"


def supported_python() -> list[str]:
    """The command for another Python on this machine, for when this one will not do."""
    for version in VERSIONS:
        for command in ([f"python{version}"], ["py", f"-{version}"]):
            if is_supported(kind_of(command)):
                return command
    sys.exit(
        f"onnxscope needs a 64-bit Python from {VERSIONS[-1]} to {VERSIONS[0]}, because ONNX Runtime has packages "
        f"for no other. This is {own_kind()}. Install Python {VERSIONS[0]} from python.org, then run this again."
    )


def install(extras: list[str]) -> None:
    """Does nothing when the environment already matches the project's files."""
    recipe = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes() + bytes(ROOT)
    digest = hashlib.sha256(recipe + own_kind().encode()).hexdigest()
    stamps = [ENVIRONMENT / f"installed-{part}" for part in ("app", *extras)]
    if PYTHON.exists() and all(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    say("Installing onnxscope into .venv. This happens once, and takes a minute or two.")
    is_same_kind = kind_of([str(PYTHON)]) == own_kind()
    if not is_same_kind or subprocess.run([PYTHON, "-m", "pip", "--version"], capture_output=True).returncode:
        try:
            venv.create(ENVIRONMENT, with_pip=True, clear=True, symlinks=sys.platform != "win32")
        except (OSError, subprocess.CalledProcessError, SystemExit) as error:
            sys.exit(f"Cannot make {ENVIRONMENT} ({error}). On Debian and Ubuntu, install python3-venv.")
    project = f".[{','.join(extras)}]" if extras else "."
    pip = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--constraint", "constraints.txt"]
    run_step([*pip, "--editable", project], "onnxscope could not be installed.")
    if subprocess.run([*pip, "--only-binary=:all:", *genai_requirements()], cwd=ROOT, stdout=sys.stderr).returncode:
        say("onnxruntime-genai could not be installed. All else works, and its folders run in onnxscope's own loop.")
    # pip compiles nothing of an editable install, and compiling it in each new process slows every start.
    packages = [path.parent for path in ROOT.glob("*/__init__.py")]
    subprocess.run([PYTHON, "-m", "compileall", "-qq", *packages], stdout=sys.stderr)
    for stamp in stamps:
        stamp.write_text(digest)


def genai_requirements() -> list[str]:
    """The extra `genai`. It has wheels for fewer systems than the rest, so it is installed apart."""
    import tomllib  # An older Python must get as far as handing over to a newer one.

    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]["genai"]


def run_step(command: list[str], failure: str) -> None:
    # Standard output is kept for onnxscope itself, whose --json may be piped on.
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"{failure} The lines above say why.")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def wait_for(command: list[str], cwd: Path | None = None) -> int:
    with subprocess.Popen(command, cwd=cwd) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:  # The child got it too, and ends in its own way.
                continue


def main(arguments: list[str]) -> int:
    if not is_supported(own_kind()):
        python = supported_python()
        say(f"ONNX Runtime has no packages for Python {own_kind()}, so `{' '.join(python)}` is used.")
        return wait_for([*python, str(ROOT / "run.py"), *arguments])
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    first = next((each for each in arguments if each not in ("-v", "--verbose")), "")
    if first not in COMMANDS_WITHOUT_A_WINDOW | {"-h", "--help", "--version"}:
        install_system_libraries()
    if arguments[:1] == ["test"]:
        install(["test"])
        return wait_for(
            [str(PYTHON), "-P", "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", *arguments[1:]], ROOT
        )
    install([])
    return wait_for([str(PYTHON), "-P", "-m", "onnxscope.app", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
