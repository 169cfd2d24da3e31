import importlib.util
import sys
from pathlib import Path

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
