"""The app itself as a Windows process, among paths with spaces and letters that no code page has all of."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import rig
from support import case, write_model

pytestmark = pytest.mark.rig

NAME = "модель 模型 é.onnx"
# The rig gives Windows processes a temporary folder of its own, whatever the variables say.
PRELUDE = """
import os, runpy, sys
os.environ["TEMP"] = os.environ["TMP"] = os.path.abspath("Тemp 临时")
os.environ["ONNXSCOPE_HOME"] = os.path.abspath("Мой дом")
sys.path.insert(0, os.getcwd())
sys.argv.pop(0)
runpy.run_module(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    rig.dml()
    return rig.windows_python(tmp_path_factory.mktemp("site"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Mes modèles" / "Тemp 临时").mkdir(parents=True)
    return tmp_path / "Mes modèles"


@pytest.fixture
def windows(python, folder):
    command, variables = python

    def run(module, *arguments, **extra):
        done = subprocess.run(
            [*command, "-c", PRELUDE, module, *arguments],
            cwd=folder,
            env=variables | extra,
            input=b"",
            capture_output=True,
        )
        assert b"Traceback" not in done.stderr, done.stderr.decode(errors="replace")
        return done

    return run


def test_a_dropped_model_becomes_a_report(windows, folder):
    shutil.copy(case("external_data"), folder / NAME)
    shutil.copy(case("external_data").with_suffix(".onnx.data"), folder)
    for script in (Path(__file__).with_name("drop_and_save.py"), Path(__file__).parent.parent / "window_support.py"):
        shutil.copy(script, folder)

    assert windows("drop_and_save", NAME, "отчёт 1.json").returncode == 0

    report = json.loads((folder / "отчёт 1.json").read_bytes())
    [run] = report["runs"]
    assert (report["model"]["name"], run["provider"], run["error"]) == (NAME, "dml", None)
    assert run["environment"]["os"].startswith("Windows")
    assert {(node["device"], node["path"]) for node in run["nodes"]} == {("gpu", "fast")}


def test_a_console_that_lacks_the_letters_still_gets_the_verdict(windows, folder):
    write_model(folder / NAME, 'g (float[n] x) => (float[n] y) { ["узел 节点"] y = Abs(x) }')

    done = windows("onnxscope.app", "inspect", NAME, "-p", "dml", "-o", "отчёт.json", PYTHONIOENCODING="cp437")

    assert done.returncode == 0
    assert "é.onnx" in done.stdout.decode("cp437") and "`n` is symbolic" in done.stdout.decode("cp437")
    assert json.loads((folder / "отчёт.json").read_bytes())["runs"][0]["nodes"][0]["name"] == "узел 节点"
    assert list((folder / "Тemp 临时").iterdir()) == []


def test_a_hung_worker_is_ended_by_its_timeout_and_by_its_owners_death(windows, folder):
    shutil.copy(case("never_finishes"), folder)
    shutil.copy(Path(__file__).with_name("end_workers.py"), folder)

    done = windows("end_workers", WINEDML="0")  # The CPU needs none of the rig's help with Direct3D.

    assert done.stdout.split() == [b"timeout", b"ended", b"ended"], done.stderr
