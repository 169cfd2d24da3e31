"""Adopting, installing and removing runtimes. Installs come from an index in a temporary folder."""

import importlib.util
import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from onnxscope.model.errors import InputError
from onnxscope.runtime.availability import check_provider
from onnxscope.runtime.installation import _Downloads, split_command, sweep_unfinished
from onnxscope.runtime.recipes import find_recipe
from onnxscope.runtime.results import Contents
from onnxscope.runtime.runtimes import Runtime, find_runtime, list_runtimes, save_runtime
from onnxscope.runtime.scratch import without_scratch_folders
from onnxscope.runtime.worker.builds import overwritten_builds
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Observer, Request
from onnxscope.workflows.runtimes import add_runtime, describe_runtimes, remove_runtime
from support import case, is_within, run_cli

SITE = Path(importlib.util.find_spec("onnxruntime").origin).parent.parent


@pytest.fixture
def index(tmp_path, monkeypatch):
    """It has onnxruntime 1.98, which is empty, and 1.99, which leads to the real one that runs these tests."""
    folder = tmp_path / "index" / "onnxruntime"
    folder.mkdir(parents=True)
    for version, leads_to in (("1.98.0", ""), ("1.99.0", SITE)):
        with zipfile.ZipFile(folder / f"onnxruntime-{version}-py3-none-any.whl", "w") as wheel:
            about = f"onnxruntime-{version}.dist-info"
            wheel.writestr("real.pth", f"{leads_to}\n")
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
    (folder / "index.html").write_text("".join(f'<a href="{each.name}">x</a>' for each in folder.glob("*.whl")))
    for name, value in {"UV_DEFAULT_INDEX": folder.parent.as_uri(), "UV_OFFLINE": "1", "UV_NO_CONFIG": "1"}.items():
        monkeypatch.setenv(name, value)


def names():
    return [runtime.name for runtime in list_runtimes()]


def test_an_adopted_python_is_listed_used_and_forgotten(home):
    command = subprocess.list2cmdline([sys.executable, "-B"]) if sys.platform == "win32" else f"'{sys.executable}' -B"
    added = run_cli("runtimes", "add", "Mine", "--python", command)
    assert "-p cpu@mine" in added.stdout

    listed = json.loads(run_cli("runtimes", "list", "--json").stdout)["runtimes"]
    assert [(each["name"], each["kind"]) for each in listed] == [("default", "default"), ("mine", "adopted")]
    [run] = inspect(Request(case("clean_cnn"), ["cpu@mine"])).runs
    assert (run.error, run.environment.runtime) == (None, "mine")

    with pytest.raises(InputError, match="already a runtime"):
        add_runtime("mine", sys.executable)
    remove_runtime("mine")
    assert names() == ["default"]
    assert Path(sys.executable).exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-python", "no program called"),
        ("", "no program called"),
        ("'python", "Cannot read the command"),
        (shlex.join([Path(sys.executable).as_posix(), "-I", "-S"]), "does not have the package onnxruntime"),
        (shlex.join([Path(sys.executable).as_posix(), "-c", "exit('no')"]), "did not start as a Python"),
    ],
)
def test_a_python_that_cannot_serve_is_not_adopted(home, command, words):
    with pytest.raises(InputError, match=words):
        add_runtime("mine", command)

    assert names() == ["default"]


@pytest.mark.parametrize("name", ["../out", "a b", "a@b", "", "nul", "default"])
def test_a_name_that_is_taken_or_could_not_follow_p_is_refused(home, name):
    with pytest.raises(InputError):
        add_runtime(name, sys.executable)

    assert not home.exists()


def test_a_path_with_spaces_or_an_environments_folder_needs_no_quotes(tmp_path, monkeypatch):
    python = tmp_path / "my env" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.touch()
    monkeypatch.chdir(tmp_path)

    assert split_command("my env") == split_command("my env/bin/python") == (str(python),)


def test_a_managed_runtime_is_installed_with_progress_and_deleted(home, index):
    stages = []
    observer = Observer()
    observer.progress = lambda stage, fraction=None: stages.append(stage)

    added = add_runtime("1.99", observer=observer)

    assert (added.kind, added.contents.packages["onnxruntime"]) == ("managed", "1.99.0")
    assert stages[0].startswith("Making an environment") and stages[-1] == "Checking that it works"
    sweep_unfinished()
    assert Path(added.command[0]).exists()
    remove_runtime("1.99")
    assert list((home / "runtimes").iterdir()) == []


@pytest.mark.parametrize(("name", "words"), [("1.97", "Nothing was installed.*1.97"), ("1.98", "was not added")])
def test_a_failed_install_leaves_nothing(home, index, name, words):
    with pytest.raises(InputError, match=words):
        add_runtime(name)

    assert list((home / "runtimes").iterdir()) == []


def test_a_cancelled_install_leaves_nothing(home, index):
    class Cancelling(Observer):
        def progress(self, stage, fraction=None):
            if stage.startswith("Checking"):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add_runtime("1.99", observer=Cancelling())

    assert list((home / "runtimes").iterdir()) == []


def test_what_a_killed_install_left_is_swept_and_a_damaged_record_is_passed_over(home):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        ended.wait()
    for folder in (f"cuda-{ended.pid}-00ff", "notes"):
        (home / "runtimes" / folder).mkdir(parents=True)
    (home / "runtimes" / "torn.json").write_text('{"command": [')

    assert [runtime.name for runtime in describe_runtimes()] == ["default"]
    assert sorted(each.name for each in (home / "runtimes").iterdir()) == ["notes", "torn.json"]


def test_released_records_open_whole(home):
    shutil.copytree(samples := Path(__file__).parents[1] / "formats" / "runtimes-1", home / "runtimes")
    for sample in samples.iterdir():
        (home / "runtimes" / sample.name).rename(home / "runtimes" / "moved.json")
        save_runtime(replace(find_runtime("moved"), name=sample.stem))
        assert is_within(*(json.loads(each.read_text()) for each in (sample, home / "runtimes" / sample.name)))
        (home / "runtimes" / "moved.json").unlink()
    assert find_runtime("laptop").machine.facts.is_windows and find_runtime("own").machine is None


def test_a_runtime_that_has_broken_says_so_for_each_of_its_providers(home, tmp_path):
    save_runtime(Runtime("old", (str(tmp_path / "gone"),), contents=Contents("1.25.0")))

    status = check_provider("cpu@old")

    assert "'old' no longer works" in status.reason and "runtimes remove old" in status.next_step


def test_an_adopted_python_is_not_given_a_jobs_private_temporary_folder():
    assert without_scratch_folders({"TMPDIR": "/tmp/onnxscope-12-ab", "A": "b"}) == {"A": "b"}
    assert without_scratch_folders({"TMPDIR": "/scratch"}) == {"TMPDIR": "/scratch"}


def test_the_default_runtime_cannot_be_removed(home):
    with pytest.raises(InputError, match="cannot be removed"):
        remove_runtime("default")
    with pytest.raises(InputError, match="no runtime called"):
        find_runtime("other")


@pytest.mark.parametrize(
    ("name", "requirement"),
    [
        ("1.25", "onnxruntime==1.25.*"),
        ("ort-1.25.1", "onnxruntime==1.25.1.*"),
        ("webgpu", "onnxruntime-webgpu>=1.24"),
        ("webgpu-1.27", "onnxruntime-webgpu==1.27.*"),
    ],
)
def test_a_name_says_what_to_install(name, requirement):
    assert find_recipe(name).requirements == [requirement]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("1.17", "too old"),
        ("requests", "Choose from"),
        ("migraphx" if sys.platform == "win32" else "winml", "only for"),
    ],
)
def test_what_cannot_be_installed_is_refused_before_any_download(name, words):
    with pytest.raises(InputError, match=words):
        find_recipe(name)


def test_downloads_are_followed_by_size():
    downloads = _Downloads()
    downloads.after("Downloading numpy (10.0MiB)")

    assert downloads.after("Downloading onnxruntime (30.0MiB)") == ("Downloading onnxruntime (42 MB in all)", None)
    assert downloads.after("Downloaded numpy")[1] == pytest.approx(0.25)
    assert downloads.after("Downloaded onnxruntime") == ("Installing", None)


def test_builds_that_overwrote_each_other_are_named(tmp_path):
    module = str(tmp_path / "onnxruntime" / "__init__.py")
    for package in ("onnxruntime_directml-1.24.4", "onnxruntime_qnn-2.7.0"):
        (tmp_path / f"{package}.dist-info").mkdir()
    assert overwritten_builds(module) == ""

    (tmp_path / "onnxruntime-1.32.0.dist-info").mkdir()

    assert "onnxruntime 1.32.0 and onnxruntime-directml 1.24.4 were installed over each other" in overwritten_builds(
        module
    )
