"""A built installer, from installing to uninstalling, on the rig and with no network. It takes some minutes:

ONNXSCOPE_INSTALLER=dist/onnxscope-VERSION-x64.exe python run.py test -n0 -s tests/installer/test_whole_installer.py

The tests are steps, and run in order.
"""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
import rig
from own_windows import own_windows, wait_until
from PIL import Image, ImageGrab
from support import case
from windows_installer.tools import CONSTRAINTS, PYTHON, VERSION, pins

INSTALLER = os.environ.get("ONNXSCOPE_INSTALLER", "")
pytestmark = [
    pytest.mark.skipif(not INSTALLER or sys.platform != "linux", reason="ONNXSCOPE_INSTALLER names no installer"),
    pytest.mark.rig,
]

FOLDER = r"C:\Mes outils\модели 模型"
COMMAND, WINDOW = rf"{FOLDER}\bin\onnxscope.exe", rf"{FOLDER}\bin\onnxscope-window.exe"
MODEL = r"C:\Mes modèles\модель 1.onnx"
HOME = r"C:\users\root\AppData\Local\onnxscope"
SITE = rf"{FOLDER}\python\Lib\site-packages"
# What a developer's PC may have set for another Python or Qt.
FOREIGN = {"PYTHONHOME": r"C:\windows", "PYTHONPATH": r"C:\theirs", "WINEQT_PLUGIN_PATH": r"C:\theirs"}
IMPORT_EVERYTHING = """
import importlib, importlib.metadata, json, pkgutil, onnxscope
import bz2, ctypes, decimal, hashlib, lzma, pyexpat, sqlite3, ssl, onnxruntime.quantization, onnxruntime_genai
for module in pkgutil.walk_packages(onnxscope.__path__, "onnxscope."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(json.dumps({each.name.lower().replace("_", "-"): each.version for each in importlib.metadata.distributions()}))
"""
AS_EXPLORER = """
import ctypes, subprocess, sys
for stream in (-10, -11, -12):
    ctypes.windll.kernel32.SetStdHandle(stream, None)
sys.exit(subprocess.call(sys.argv[1], creationflags=subprocess.DETACHED_PROCESS))
"""
CLOSE_WINDOW = """
import ctypes
user = ctypes.windll.user32
@ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def close(window, _):
    title = ctypes.create_unicode_buffer(300)
    user.GetWindowTextW(ctypes.c_void_p(window), title, 300)
    if ".onnx" in title.value:
        user.PostMessageW(ctypes.c_void_p(window), 0x10, None, None)
    return 1
user.EnumWindows(close, None)
"""


@pytest.fixture(scope="module")
def windows():
    with own_windows() as windows:
        windows.installer = shutil.copy(INSTALLER, windows.drive.parent.parent)
        windows.here(MODEL).parent.mkdir()
        shutil.copy(rig.ROOT / "resources/samples/frame_warp.onnx", windows.here(MODEL))
        windows.here(r"C:\theirs").mkdir()
        windows.here(r"C:\theirs\numpy.py").write_text("raise SystemExit('the wrong numpy')")
        yield windows


def succeed(windows, *command, **variables):
    done = windows.run(*command, **FOREIGN | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rig_files(windows):
    """Wine's Direct3D needs the rig's help in each process. Windows does not."""
    return {
        windows.here(rf"{SITE}\winedml.py"): rig.winpy()
        .with_name("py")
        .joinpath("Lib/site-packages/winedml.py")
        .read_text(),
        windows.here(
            rf"{SITE}\winedml.pth"
        ): "import sys, winedml; 'worker' in sys.orig_argv[-1] and winedml.install()",
    }


def test_from_installing_to_a_coloured_graph(windows, tmp_path):
    started = time.monotonic()
    assert windows.install(windows.installer, FOLDER).returncode == 0
    installed = time.monotonic()
    windows.installed_files = windows.files(FOLDER)
    for path, text in rig_files(windows).items():
        path.write_text(text)

    timings = json.loads(succeed(windows, WINDOW, MODEL, "-p", "dml", "--timings", "--screenshot", r"C:\window.png"))

    assert timings["coloured_s"] > 0
    picture = Image.open(shutil.copy(windows.here(r"C:\window.png"), tmp_path))
    assert len(picture.getcolors(10**6)) > 500
    print(f"\nInstalling took {installed - started:.0f} s, and the window {time.monotonic() - installed:.0f} s more.")
    print(f"Look at {tmp_path / 'window.png'}")


def test_inspect_on_directml_from_a_terminal(windows):
    # By its name alone, as the PATH in the registry finds it.
    assert succeed(windows, "cmd", "/c", "onnxscope", "--version").strip() == f"onnxscope {VERSION}"

    [run] = json.loads(succeed(windows, COMMAND, "inspect", MODEL, "-p", "dml", "--json"))["runs"]

    assert (run["provider"], run["error"]) == ("dml", None)
    assert {"gpu", "cpu"} <= {node["device"] for node in run["nodes"]}
    refused = windows.run(COMMAND, "inspect", "absent.onnx")
    assert refused.returncode == 2 and "absent.onnx" in refused.stderr


def test_every_module_loads_and_every_package_is_pinned_and_credited(windows):
    versions = json.loads(succeed(windows, rf"{FOLDER}\python\python.exe", "-c", IMPORT_EVERYTHING))

    assert versions.pop("onnxscope") == VERSION
    assert {"uv", "onnxruntime-directml"} <= versions.keys() and versions.items() <= pins().items()
    notices = windows.here(rf"{FOLDER}\THIRD-PARTY-NOTICES.txt").read_text(encoding="utf-8").lower().replace("_", "-")
    assert [name for name in (*versions, "python", "vc14-runtime") if f"\n  {name} " not in notices] == []


def test_a_runtime_can_be_added(windows):
    """The wheels are fetched out here, and uv finds them in a folder."""
    wheels = windows.here(r"C:\wheels")
    platform = ["--platform=win_amd64", f"--python-version={PYTHON}", "--only-binary=:all:"]
    download = [sys.executable, "-m", "pip", "download", "-q", *platform, "-c", CONSTRAINTS, "-d", wheels]
    subprocess.run([*download, "onnxruntime"], check=True, capture_output=True)

    succeed(windows, COMMAND, "runtimes", "add", "ort", UV_FIND_LINKS=r"C:\wheels", UV_OFFLINE="1")

    assert added_runtime_version(windows) == pins()["onnxruntime"]


def added_runtime_version(windows):
    model = shutil.copy(case("clean_cnn"), windows.drive)
    [run] = json.loads(succeed(windows, COMMAND, "inspect", model, "-p", "cpu@ort", "--json"))["runs"]
    return run["environment"]["ort_version"]


def test_an_upgrade_waits_for_the_window_and_keeps_what_it_stored(windows, tmp_path):
    keys = windows.registry()
    command = keys[r"Software\Classes\onnxscope.model\shell\open\command"][""][0].replace("%1", MODEL)
    window = windows.start(rig.winpy().with_name("py") / "python.exe", "-E", "-c", AS_EXPLORER, command, **FOREIGN)
    try:
        wait_until(lambda: list(windows.here(HOME).glob("workspace/*/*.report.gz")))
        assert windows.install(windows.installer).returncode == 3
        ImageGrab.grab(xdisplay=windows.display).save(tmp_path / "desktop.png")
        print(f"\nLook at {tmp_path / 'desktop.png'}")
    finally:
        windows.python(CLOSE_WINDOW)
        window.communicate(timeout=120)
    assert window.returncode == 0
    assert json.loads(windows.here(rf"{HOME}\settings.json").read_bytes())["recent_files"] == [MODEL]
    for path in rig_files(windows):
        path.unlink()
    stored = contents_of_home(windows)

    assert windows.install(windows.installer).returncode == 0

    assert contents_of_home(windows) == stored
    assert windows.files(FOLDER) == windows.installed_files
    assert windows.registry()["Environment"] == keys["Environment"]
    assert added_runtime_version(windows) == pins()["onnxruntime"]


def contents_of_home(windows):
    return {path: path.stat().st_mtime_ns for path in windows.here(HOME).rglob("*")}


def test_uninstalling_leaves_only_the_users_own(windows):
    stored = contents_of_home(windows)

    # As Windows' list of apps starts it: it goes on from a copy of itself.
    succeed(windows, rf"{FOLDER}\uninstall.exe", "/S")

    wait_until(lambda: not windows.here(FOLDER).exists(), 300)
    wait_until(lambda: "onnxscope" not in json.dumps(windows.registry()), 30)
    assert contents_of_home(windows) == stored
    assert list(windows.drive.glob("users/**/*.lnk")) == []
