import re
import sys

import pytest
import rig
from onnxscope.app.main import build_cli
from windows_installer.notices import Part, wheel_parts, write_notices
from windows_installer.payload import QT_MODULES
from windows_installer.shipped import onnxscope_launch
from windows_installer.shipped.onnxscope_user_path import with_folder, without_folder
from windows_installer.tools import BuildError

BIN = r"C:\Mes outils\onnxscope\bin"


@pytest.mark.parametrize("path", ["", r"C:\a", r"C:\a;", r";C:\a;;%B%\c", rf"{BIN}2;{BIN}\below"])
def test_path_gains_the_folder_once_and_is_then_as_it_was(path):
    added = with_folder(path, BIN)

    assert added.startswith(path) and added.split(";").count(BIN) == 1
    assert with_folder(added, BIN) == added
    assert without_folder(added, BIN) == path


@pytest.mark.parametrize("entry", [BIN.upper(), f"{BIN}\\", f'"{BIN}"', r"%TOOLS%\onnxscope\bin"])
def test_path_keeps_the_users_own_spelling_of_the_folder(entry, monkeypatch):
    monkeypatch.setenv("TOOLS", r"C:\Mes outils")

    assert with_folder(rf"{entry};C:\a", BIN) == rf"{entry};C:\a"


def test_with_no_console_a_refusal_is_shown_in_a_box(monkeypatch):
    shown = []
    monkeypatch.setattr(onnxscope_launch, "run_command", lambda: build_cli("open")(["open", "--nonsense"]))
    monkeypatch.setattr(onnxscope_launch, "_show", shown.append)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="2"):
        patch.setattr(sys, "stderr", None)
        onnxscope_launch.open_window()

    assert len(shown) == 1 and "No such option: --nonsense" in shown[0]


def test_every_part_of_qt_that_the_app_uses_is_shipped():
    sources = [path.read_text(encoding="utf-8") for layer in rig.LAYERS for path in (rig.ROOT / layer).rglob("*.py")]
    used = {name for source in sources for name in re.findall(r"PySide6(?:\.| import )Qt(\w+)", source)}

    assert {"Widgets"} <= used <= set(QT_MODULES)


def test_notices_hold_each_licence_once_and_refuse_a_part_without_one(tmp_path):
    for name, licence in (("first", "licenses/MIT.txt"), ("second", "LICENSE")):
        info = tmp_path / f"{name}-1.0.dist-info"
        (info / licence).parent.mkdir(parents=True)
        (info / licence).write_text("Do as you like.")
        (info / "METADATA").write_text(f"Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\nLicense-Expression: MIT\n")
        (info / "RECORD").write_text(f"{info.name}/{licence},,\n")

    write_notices(tmp_path / "notices.txt", list(wheel_parts(tmp_path)))

    text = (tmp_path / "notices.txt").read_text()
    assert "second 1.0: MIT" in text and "the same as that of first 1.0" in text and text.count("Do as you like.") == 1
    with pytest.raises(BuildError, match=r"No licence text was found for bare 2\.0"):
        write_notices(tmp_path / "notices.txt", [Part("bare 2.0", "MIT", [])])
