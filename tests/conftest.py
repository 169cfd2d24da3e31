import importlib.util
import os
import sys
from pathlib import Path

import pytest
from support import missing_provider_reason

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A hook, since fixtures of a wider scope would be set up before a fixture could skip."""
    if item.get_closest_marker("rig") and sys.platform != "win32":
        rig = os.environ.get("ONNXSCOPE_WINDOWS_RIG", "")
        if not rig or not Path(rig, "winpy").exists():
            pytest.skip("dml cannot run here: this is not Windows, and ONNXSCOPE_WINDOWS_RIG names no rig")


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test reads or changes the settings, runtimes and caches of the person running it."""
    os.environ["ONNXSCOPE_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty ONNXSCOPE_HOME for one test."""
    monkeypatch.setenv("ONNXSCOPE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def _needed_providers(request, _private_home):
    stop = pytest.fail if os.environ.get("ONNXSCOPE_REQUIRE_PROVIDERS") else pytest.skip
    if request.node.get_closest_marker("genai") and not importlib.util.find_spec("onnxruntime_genai"):
        stop("onnxruntime-genai is not installed: it is the extra `genai`")
    for marker in request.node.iter_markers("provider"):
        for provider in marker.args:
            if reason := missing_provider_reason(provider):
                stop(f"{provider} cannot run here: {reason}")


@pytest.fixture(scope="session")
def _sshd(tmp_path_factory):
    from ssh_server import SshServer, why_no_server

    if reason := why_no_server():
        is_required = os.environ.get("ONNXSCOPE_REQUIRE_PROVIDERS") and sys.platform != "win32"
        (pytest.fail if is_required else pytest.skip)(f"ssh cannot be tested here: {reason}")
    yield (started := SshServer(tmp_path_factory.mktemp("sshd")))
    started.stop()


@pytest.fixture
def server(_sshd, monkeypatch):
    """An `SshServer`, which is all that `ssh` reaches during the test. No other test has left anything on it."""
    monkeypatch.setenv("PATH", _sshd.path)
    yield _sshd
    _sshd.reset()


@pytest.fixture
def laptop(server, home):
    """A runtime on `server` as `add_runtime` leaves it, but with another name than this machine has."""
    from onnxscope.runtime.results import Contents
    from onnxscope.runtime.runtimes import Machine, Runtime, save_runtime
    from onnxscope.runtime.worker.messages import MachineFacts

    machine = Machine("far", "sh", 10**9, MachineFacts("laptop-7", threads=2))
    contents = Contents("1.24.0", execution_providers=["CPUExecutionProvider"])
    save_runtime(runtime := Runtime("laptop", (sys.executable,), contents=contents, machine=machine))
    return runtime
