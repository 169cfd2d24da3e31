"""A Windows of a test's own, in which to install things: a new Wine prefix, run by the rig's Wine, with no network."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import rig

_READ_REGISTRY = """
import itertools, json, winreg
def entries(each, key):
    try:
        for index in itertools.count():
            yield each(key, index)
    except OSError:
        pass
def walk(path):
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, path) as key:
        yield path, {name: [value, kind] for name, value, kind in entries(winreg.EnumValue, key)}
        for name in entries(winreg.EnumKey, key):
            yield from walk(f"{path}\\\\{name}")
roots = ("Environment", "Software")
print(json.dumps({path: values for root in roots for path, values in walk(root) if "Wine" not in path}, default=repr))
"""


class OwnWindows:
    def __init__(self, folder, display):
        self._rig, self._folder, self.display = rig.winpy().parent, folder, display
        self.drive = folder / "prefix" / "drive_c"

    def here(self, path):
        """Where a path on drive C is on this machine."""
        return self.drive.joinpath(*PureWindowsPath(path).parts[1:])

    def start(self, *command, output=None, program="wine64", **variables):
        # Without the rig's PATH, so that a library that the installer lacks is missed.
        variables |= {"WINEPREFIX": self.drive.parent, "WINEPATH": "", "HOME": self._folder, "DISPLAY": self.display}
        line = [self._rig / "wrun", *(f"{name}={value}" for name, value in variables.items()), program, *command]
        stdout, stderr = output or (subprocess.DEVNULL, subprocess.DEVNULL)
        return subprocess.Popen(
            line,
            cwd=self._folder,
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
        )

    def run(self, *command, **variables):
        # Files, since Wine's services would inherit a pipe and hold it open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = self.start(*command, output=(stdout, stderr), **variables)
            process.communicate(timeout=500)
            texts = [os.pread(file.fileno(), 10**8, 0).decode(errors="replace") for file in (stdout, stderr)]
        return subprocess.CompletedProcess(command, process.returncode, *texts)

    def python(self, code, *arguments):
        """The rig's own, which is no part of what is being tested."""
        done = self.run(self._rig / "py/python.exe", "-S", "-c", code, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def registry(self):
        """The user's keys, each with its values as [value, type]."""
        return json.loads(self.python(_READ_REGISTRY))

    def set_value(self, key, name, value, kind="REG_SZ"):
        code = "import sys; from winreg import *; key, name, value = sys.argv[1:]; "
        self.python(f"{code}SetValueEx(CreateKey(HKEY_CURRENT_USER, key), name, 0, {kind}, value)", key, name, value)

    def install(self, installer, folder=None):
        # NSIS wants the folder unquoted, and Wine quotes an argument that has a space.
        return self.run(installer, "/S", *(f"/D={folder}".split(" ") if folder else ()))

    def uninstall(self, folder):
        """From a copy, as the uninstaller does it itself, but waiting for the end."""
        copy = shutil.copy(self.here(folder) / "uninstall.exe", self._folder)
        return self.run(copy, "/S", *f"_?={folder}".split(" "))

    def files(self, folder):
        return {path.relative_to(self.here(folder)).as_posix() for path in self.here(folder).rglob("*")}

    @contextmanager
    def running(self, *command, **variables):
        """A program that prints once it has started, and ends when its input does."""
        with tempfile.TemporaryFile() as file:
            process = self.start(*command, output=(file, subprocess.DEVNULL), **variables)
            try:
                wait_until(lambda: os.fstat(file.fileno()).st_size)
                yield
            finally:
                process.communicate(timeout=60)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)
    return result


@contextmanager
def own_windows():
    """In /tmp, which is all that the rig sees, and with a short path."""
    screen = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1600x1000x24"]
    with (
        tempfile.TemporaryDirectory(dir="/tmp", prefix="own-windows-") as folder,
        subprocess.Popen(screen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
    ):
        windows = OwnWindows(Path(folder), f":{server.stdout.readline().strip()}")
        try:
            assert windows.run("wineboot", "-i").returncode == 0
            _add_what_wine_lacks(windows)
            yield windows
        finally:
            server.terminate()
            windows.run("-w", program="wineserver64")


def _add_what_wine_lacks(windows):
    """Windows has these itself: a C runtime that is enough for numpy, and ICU and colour profiles for Qt."""
    python, system = rig.winpy().with_name("py"), windows.drive / "windows/system32"
    for library in (python / "ucrtbase.dll", *python.glob("Lib/site-packages/PySide6/icu*.dll")):
        (system / library.name).unlink(missing_ok=True)
        shutil.copy(library, system)
    # Each of these answers "there is none", by being forwarded to a function that returns 0.
    names = ("OpenColorProfileW", "WcsCreateIccProfile", "GetColorProfileFromHandle", "CloseColorProfile")
    exports = "".join(f"{name} = kernel32.IsDebuggerPresent\n" for name in names)
    (system / "mscms.def").write_text(f"LIBRARY mscms.dll\nEXPORTS\n{exports}")
    (system / "mscms.dll").unlink()
    subprocess.run(
        ["ld", "-m", "i386pep", "--shared", "-e", "0", "-o", "mscms.dll", "mscms.def"], cwd=system, check=True
    )
    windows.set_value(r"Software\Wine\DllOverrides", "mscms", "native")
