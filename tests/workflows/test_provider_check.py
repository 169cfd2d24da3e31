"""`providers --check` on real providers, and on copies of the CPU's that were made to go wrong."""

import getpass
import json
import os
import socket
import sys
from pathlib import Path

import pytest
import rig
from onnxscope.report.provider_check import CheckedProvider, ProviderCheck
from onnxscope.runtime.results import Contents, Failure, ProviderStatus
from onnxscope.runtime.runtimes import Runtime, save_runtime
from onnxscope.workflows.provider_check import checker
from onnxscope.workflows.provider_check.checker import check_providers
from onnxscope.workflows.provider_check.sharing import shareable
from onnxscope.workflows.request import Observer
from ssh_server import SshServer, why_no_server
from support import run_cli

pytestmark = pytest.mark.usefixtures("home")

SPOILER = """
import os, runpy, sys, time
import onnxruntime as ort

def run(self, *arguments, honest=ort.InferenceSession.run, **options):
    outputs = honest(self, *arguments, **options)
    if outputs[0].ndim == 4:
        {}
    return outputs

ort.InferenceSession.run = run
sys.argv = sys.argv[next(place for place, word in enumerate(sys.argv) if word.endswith("start.py")):]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def spoilt(folder, name, statement):
    (script := folder / f"{name}.py").write_text(SPOILER.format(statement))
    save_runtime(Runtime(name, (sys.executable, str(script)), contents=Contents("1.24.4")))
    return f"cpu@{name}"


def outcomes(provider):
    return [step.outcome for step in provider.steps]


@pytest.mark.parametrize(
    "provider",
    [
        *(pytest.param(each, marks=pytest.mark.provider(each)) for each in ("webgpu", "qnn")),
        pytest.param("dml", marks=pytest.mark.rig),
    ],
)
def test_a_sound_provider_passes(provider):
    (checked,) = check_providers([rig.dml() if provider == "dml" else provider]).found.providers
    assert (outcomes(checked)[:2], checked.has_failed) == (["passed"] * 2, False)
    assert ("emulated" in checked.timing.summary) == (checked.evidence == "emulated")


@pytest.mark.provider("webgpu")
def test_a_node_that_is_left_to_the_cpu_fails_the_placement():
    (checked,) = check_providers(["webgpu,forceCpuNodeNames=n3"]).found.providers
    assert outcomes(checked)[:2] == ["failed", "passed"]
    assert (checked.placement.summary, "Add" in checked.placement.problem) == ("1 of 4 nodes on the CPU", True)


@pytest.mark.provider("qnn")
def test_an_npu_that_takes_no_floats_is_checked_in_8_bits(monkeypatch):
    honest = checker._placement
    refusing = checker.Step("failed")
    monkeypatch.setattr(checker, "_placement", lambda run: honest(run) if len(run.result.nodes) > 4 else refusing)
    (checked,) = check_providers(["qnn"]).found.providers
    assert (outcomes(checked)[:2], "8 bits" in checked.notes[-1]) == (["passed"] * 2, True)


def test_a_crash_and_a_hang_are_reported_and_the_rest_is_still_checked(tmp_path):
    crashing, hanging = spoilt(tmp_path, "annas", "os._exit(9)"), spoilt(tmp_path, "bens", "time.sleep(600)")
    report = tmp_path / "report.json"
    done = run_cli("providers", "--check", "-p", crashing, "-p", hanging, "-p", "cpu", "--timeout", 3, "-o", report)

    assert done.returncode == 3, done.stderr
    assert "`cpu@annas`: It crashed while running" in done.stdout
    assert "`cpu@bens`: It hung while running" in done.stdout
    written = json.loads(report.read_text())["providers"]
    assert [each["error"] and each["error"]["kind"] for each in written] == ["crash", "timeout", None]
    assert [each["placement"]["outcome"] for each in written] == ["passed"] * 3
    assert not [each for each in ("annas", "bens", tmp_path.name) if each in report.read_text()]


def test_a_wrong_answer_is_status_1_and_the_report_goes_to_the_home_folder(tmp_path, home):
    done = run_cli("providers", "--check", "-p", spoilt(tmp_path, "off", "outputs[0] *= 1.2"))
    assert done.returncode == 1, done.stderr
    assert "off by 20" in (home / "provider-check.md").read_text(encoding="utf-8")


def test_what_is_installed_is_checked_and_a_cancel_keeps_what_was_found(monkeypatch):
    class CancelAtTheLast(Observer):
        def progress(self, stage, fraction=None):
            if stage == "Checking cpu":
                raise KeyboardInterrupt

    statuses = [
        ProviderStatus("cuda", "CUDA", "gpu", False),
        ProviderStatus("dml", "DirectML", "gpu", False, reason="No adapter.", detail="887A0004", did_not_start=True),
        ProviderStatus("dml-predicted", "", "gpu", True, "predicted"),
        ProviderStatus("cpu", "CPU", "cpu", True, "hardware"),
    ]
    monkeypatch.setattr(checker, "list_providers", lambda *_, **__: statuses)
    result = check_providers(observer=CancelAtTheLast())
    assert [(each.id, each.error.message) for each in result.found.providers] == [("dml", "No adapter.")]
    assert "Cancelled after 1 provider" in result.markdown
    assert "887A0004" in result.markdown


def test_the_report_has_nothing_private(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "mkowalski")
    monkeypatch.setattr(socket, "gethostname", lambda: "DESKTOP-7QK2")
    secrets = ["mkowalski", "DESKTOP-7QK2", "Secret Project", "5f2c9a1e", "PF3XK9ZQ", "11583659", str(Path.home())]
    words = (
        rf"mkowalski on DESKTOP-7QK2 cannot load D:\Secret Project\QnnHtp.dll or {Path.home()}/x.so: 887A0005 on "
        r"GPU-5f2c9a1e-0b1c-4d2e-8f3a-123456789abc, Serial Number: PF3XK9ZQ, PCI\VEN_8086&DEV_643E\3&11583659&0&58"
    )
    failed = CheckedProvider("qnn", "QNN", error=Failure("start", words, detail=words), notes=[words])
    failed.environment.provider_options = {"backend_path": r"D:\Secret Project\QnnHtp.dll"}
    for text in shareable(ProviderCheck("1.0", "Windows", providers=[failed])):
        assert [each for each in secrets if each in text] == []
        assert "QnnHtp.dll" in text
        assert "887A0005" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p", "cpu"], "Add --check"),
        (["--check", "-p", "nope"], "no provider called"),
        (["--check", "-o", "report.pdf"], ".md or a .json"),
        (["--check", "--timeout", "0"], "positive"),
    ],
)
def test_bad_usage_is_refused_before_any_work(arguments, words):
    done = run_cli("providers", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_another_machine_is_checked_when_named_and_is_not_named_in_the_report(tmp_path, monkeypatch):
    if reason := why_no_server():
        (pytest.fail if os.environ.get("ONNXSCOPE_REQUIRE_PROVIDERS") and os.name != "nt" else pytest.skip)(reason)
    server = SshServer(tmp_path / "server")
    try:
        monkeypatch.setenv("PATH", server.path)
        server.add_host("carlas-pc")
        done = run_cli("runtimes", "add", "carlas", "--ssh", "carlas-pc", "--python", sys.executable)
        assert done.returncode == 0, done.stderr
        reached = run_cli("providers", "--check", "-p", "cpu@carlas", "--json")
        server.config.write_text(server.config.read_text().replace("carlas-pc.key", "other"))
        refused = run_cli("providers", "--check", "-p", "cpu@carlas", "--json")
    finally:
        server.stop()
    assert (reached.returncode, refused.returncode) == (0, 3)
    assert json.loads(refused.stdout)["providers"][0]["error"]["blame"] == "machine"
    assert "carlas" not in reached.stdout + refused.stdout
