"""The real NSIS script and launchers on the rig, around the rig's Python and a stand-in for the app."""

import json
import os
import shutil
import sys

import pytest
import rig
from own_windows import own_windows
from windows_installer.package import build_installer
from windows_installer.payload import ARCHITECTURES, lay_out_python
from windows_installer.tools import Tools

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="installers are built on Linux"), pytest.mark.rig]

FOLDER = r"C:\Mes outils\модели 模型"
COMMAND = rf"{FOLDER}\bin\onnxscope.exe"
USER = r"C:\users\root"
SHORTCUT = rf"{USER}\AppData\Roaming\Microsoft\Windows\Start Menu\Programs\onnxscope.lnk"
# Longer than any text that NSIS can hold, and with a variable that must stay one.
LONG_PATH = ";".join([r"%USERPROFILE%\bin", *(rf"C:\Outils é\{number:040}" for number in range(60)), ""])
STAND_IN = """
import json, os, subprocess, sys
CHILD = "import json, sys; print(json.dumps([sys.path, list(sys.modules), len(sys.meta_path), sys.flags.optimize]))"
def main():
    if sys.argv[1:] == ["wait"]:
        return print("waiting", flush=True) or sys.stdin.read()
    child = json.loads(subprocess.check_output([sys.executable, "-c", CHILD]))
    print(json.dumps({"arguments": sys.argv[1:], "python": sys.executable, "path": sys.path, "child": child}))
    sys.exit(7)
"""


@pytest.fixture(scope="module")
def installers(tmp_path_factory):
    if not Tools().are_ready:
        stop = pytest.fail if os.environ.get("ONNXSCOPE_REQUIRE_PROVIDERS") else pytest.skip
        stop("the installer's tools are missing: run `python scripts/build_installer.py --tools-only`")
    folder = tmp_path_factory.mktemp("installers")
    payload, site = folder / "payload", folder / "payload/python/Lib/site-packages"
    lay_out_python(rig.winpy().with_name("py"), payload / "python")
    for package in (payload / "python/Lib").glob("*/"):
        if package.name not in ("collections", "encodings", "importlib", "json", "re", "ctypes"):
            shutil.rmtree(package)
    (site / "onnxscope/app").mkdir(parents=True)
    (site / "onnxscope/app/main.py").write_text(STAND_IN)
    for version in ("1.0", "2.0rc1"):
        (site / f"only in {version}").mkdir()
        (site / f"only in {version}/é.py").touch()
        build_installer(payload, ARCHITECTURES["x64"], Tools(), folder / f"{version}.exe", "none", version)
        shutil.rmtree(site / f"only in {version}")
    return folder / "1.0.exe", folder / "2.0rc1.exe"


@pytest.fixture(scope="module")
def windows(installers):
    with own_windows() as windows:
        yield windows


def test_from_install_through_upgrade_to_uninstall(windows, installers):
    windows.set_value("Environment", "Path", LONG_PATH, "REG_EXPAND_SZ")
    windows.set_value(r"Software\Classes\.onnx", "", "Other.Viewer")
    before = windows.registry()

    assert windows.install(installers[0], FOLDER).returncode == 0
    keys = windows.registry()
    assert keys[r"Software\onnxscope"] == {"InstallDir": [FOLDER, 1]}
    assert keys["Environment"]["Path"] == [rf"{LONG_PATH}{FOLDER}\bin;", 2]
    assert keys[r"Software\Classes\.onnx"] == {"": ["Other.Viewer", 1]}
    [kind] = keys[r"Software\Classes\.onnx\OpenWithProgids"]
    assert keys[rf"Software\Classes\{kind}\shell\open\command"][""][0] == rf'"{FOLDER}\bin\onnxscope-window.exe" "%1"'
    assert "onnxscope-window.exe".encode("utf-16-le") in windows.here(SHORTCUT).read_bytes()
    assert [subsystem(windows.here(COMMAND).with_stem(name)) for name in ("onnxscope", "onnxscope-window")] == [3, 2]

    windows.here(rf"{FOLDER}\python\mine.txt").write_text("the user's")
    with windows.running(COMMAND, "wait"):
        files = windows.files(FOLDER)
        for refused in (windows.install(installers[1]), windows.uninstall(FOLDER)):
            assert refused.returncode == 3 and "onnxscope is running" in refused.stderr
        assert windows.files(FOLDER) == files

    assert windows.install(installers[1]).returncode == 0
    versions = {name.rpartition("site-packages/")[2] for name in windows.files(FOLDER) if "only in" in name}
    assert versions == {"only in 2.0rc1", "only in 2.0rc1/é.py"}
    assert windows.registry()["Environment"] == keys["Environment"]

    assert windows.uninstall(FOLDER).returncode == 0
    assert windows.files(FOLDER) == {"python", "python/mine.txt"}
    assert not windows.here(SHORTCUT).exists()
    assert changed_keys(before, windows.registry()) == {}


def test_the_command_sees_nothing_of_the_users_python_and_can_be_moved(windows, installers):
    default = rf"{USER}\AppData\Local\Programs\onnxscope"
    theirs = windows.here(rf"{USER}\AppData\Roaming\Python\Python311\site-packages")
    theirs.mkdir(parents=True)
    (theirs / "json.py").write_text("raise SystemExit('the wrong json')")
    (theirs / "hook.py").write_text("import sys\nclass Finder: find_spec = lambda *_: None\nsys.meta_path += [Finder]")
    (theirs / "editable.pth").write_text("C:\\windows\nimport hook\n")
    variables = {"PYTHONPATH": f"Z:{theirs}", "PYTHONHOME": r"C:\windows", "PYTHONOPTIMIZE": "2"}
    arguments = ["a b", "модель 模型.onnx", 'say "x"', "-c", "", "C:\\ends in\\"]
    assert windows.install(installers[0]).returncode == 0

    done = windows.run(rf"{default}\bin\onnxscope.exe", *arguments, **variables)

    assert done.returncode == 7, done.stderr
    seen = json.loads(done.stdout)
    path, modules, finders, optimize = seen["child"]
    assert (seen["arguments"], seen["python"]) == (arguments, rf"{default}\python\python.exe")
    assert [each for each in (*seen["path"], *path) if not each.startswith(default)] == []
    assert ("hook" in modules, finders, optimize) == (False, 3, 0)

    assert windows.run(installers[1], "/S", "/D=C:/in quotes/").returncode == 0
    assert not windows.here(default).exists()
    path = windows.registry()["Environment"]["Path"][0]
    assert r"C:\in quotes\bin" in path and default not in path

    windows.here(r"C:\in quotes\python\python311.dll").unlink()
    broken = windows.run(r"C:\in quotes\bin\onnxscope.exe")
    assert broken.returncode == 2 and "Run its installer again" in broken.stderr
    assert windows.uninstall(r"C:\in quotes").returncode == 0
    assert not windows.here(r"C:\in quotes").exists()


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        (r"C:\theirs", r"python\python.exe is there already"),
        (r"C:\a;b", "semicolon"),
        ("C:\\" + "long" * 55, "too long"),
        (r"C:\theirs\python\python.exe\below a file", "cannot write"),
        (r"Q:\no such drive", "cannot write"),
        ("relative", "needs a whole path"),
        (r"C:\early /NCRC", "must come last"),
    ],
    ids=["taken", "semicolon", "long", "file", "drive", "relative", "order"],
)
def test_a_folder_that_will_not_do_is_refused_untouched(windows, installers, folder, reason):
    theirs = windows.here(r"C:\theirs\python\python.exe")
    theirs.parent.mkdir(parents=True, exist_ok=True)
    theirs.write_text("the user's")
    before = sorted(windows.drive.iterdir())

    refused = windows.install(installers[0], folder)

    assert refused.returncode == 4 and reason in refused.stderr
    assert (sorted(windows.drive.iterdir()), windows.files(r"C:\theirs")) == (before, {"python", "python/python.exe"})
    assert theirs.read_text() == "the user's"


def subsystem(program):
    """2 for a program that has no console, and 3 for one that has."""
    content = program.read_bytes()
    return content[int.from_bytes(content[60:64], "little") + 92]


def changed_keys(before, after):
    """Windows makes some empty keys of its own along the way."""
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    return {key: values for key, values in changed.items() if values or key in before or "onnx" in key}
