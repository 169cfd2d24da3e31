import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

spec = importlib.util.spec_from_file_location("run", Path(__file__).parent.parent / "run.py")
run = importlib.util.module_from_spec(spec)
spec.loader.exec_module(run)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs system libraries")
def test_missing_library_is_named_with_the_command_that_installs_it(monkeypatch, capsys):
    monkeypatch.setattr(run, "QT_LIBRARIES", {"libabsent.so.9": ("libabsent9", "absent", "absent")})
    monkeypatch.setattr(run.shutil, "which", lambda name: name == "apt-get")
    monkeypatch.setattr(run.os, "geteuid", lambda: 1000)

    with pytest.raises(SystemExit, match="sudo apt-get install -y libabsent9"):
        run.install_system_libraries()
    assert "libabsent.so.9" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["3.15 win-amd64", "3.10 linux-x86_64", "3.14t win-amd64", "3.12 win32"])
def test_a_python_without_onnx_runtime_hands_over_or_says_so(monkeypatch, kind):
    monkeypatch.setattr(run, "own_kind", lambda: kind)
    monkeypatch.setattr(run, "wait_for", lambda command: command)
    monkeypatch.setattr(run, "kind_of", lambda command: "3.13 win-amd64" if command == ["py", "-3.13"] else kind)
    assert run.main(["providers"]) == ["py", "-3.13", str(run.ROOT / "run.py"), "providers"]

    monkeypatch.setattr(run, "kind_of", lambda command: "")
    with pytest.raises(SystemExit, match=rf"from 3\.11 to 3\.14.* This is {kind}"):
        run.main(["providers"])


def test_a_python_says_the_same_of_itself_from_outside():
    assert run.kind_of([sys.executable]) == run.own_kind()
    assert run.kind_of(["no-such-python"]) == ""


def test_the_environment_is_rebuilt_only_for_another_kind_of_python(monkeypatch, tmp_path):
    built = []
    monkeypatch.setattr(run, "ENVIRONMENT", tmp_path)
    monkeypatch.setattr(run, "PYTHON", Path(sys.executable))
    monkeypatch.setattr(run.subprocess, "run", lambda command, **_: SimpleNamespace(returncode=0))
    monkeypatch.setattr(run.venv, "create", lambda *_, clear, **__: built.append(clear and run.own_kind()))
    monkeypatch.setattr(run, "kind_of", lambda command: built[-1] if built else "3.15 win-amd64")
    for kind in ("3.13 win-amd64", "3.13 win-amd64", "3.13 win-arm64"):
        monkeypatch.setattr(run, "own_kind", lambda kind=kind: kind)
        run.install([])
    assert built == ["3.13 win-amd64", "3.13 win-arm64"]


def test_the_install_goes_on_where_genai_has_no_wheel(monkeypatch, tmp_path, capsys):
    def install(command, **_):
        return SimpleNamespace(returncode=any(str(each).startswith("onnxruntime-genai") for each in command))

    monkeypatch.setattr(run, "ENVIRONMENT", tmp_path)
    monkeypatch.setattr(run.subprocess, "run", install)
    monkeypatch.setattr(run, "kind_of", lambda command: run.own_kind())
    run.install([])
    assert "onnxruntime-genai could not be installed" in capsys.readouterr().err
    assert (tmp_path / "installed-app").exists()
