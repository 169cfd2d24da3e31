"""Other machines, through the system's ssh and a real sshd on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
import rig
from machine_work import Stages, heavy_model
from onnxscope.model.errors import InputError
from onnxscope.report.storage import report_json
from onnxscope.runtime import client
from onnxscope.runtime.availability import list_providers
from onnxscope.runtime.default_provider import default_provider
from onnxscope.runtime.remote import link, machines, shells
from onnxscope.runtime.remote.store import Store
from onnxscope.runtime.remote.transport import SshTransport
from onnxscope.runtime.results import Contents, Environment, ProviderStatus
from onnxscope.runtime.runtimes import Machine, Runtime, find_runtime, record_of, save_runtime
from onnxscope.runtime.target_sets import with_all_spelt_out
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker.messages import MachineFacts, encode
from onnxscope.workflows import api, profiling
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.exporting import export
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.generating import measure_generations
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.passes import passes
from onnxscope.workflows.request import Observer, Request
from onnxscope.workflows.runtimes import add_runtime, clear_cache, describe_runtimes, remove_runtime
from onnxscope.workflows.tuning.tuner import tune
from support import FOLDERS, case, run_cli, write_model

HOSTILE = "it's $(touch a) `touch b`; & %OS% é"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def comparable(report, spec):
    """Without times, the environment and the runtime's name."""
    text = re.sub(r'("\w*(_ms|_us|seconds)": ?)[-+.e\d]+', r"\g<1>0", report_json(report).replace(spec, "SPEC"))
    (run,) = json.loads(text)["runs"]
    assert run["nodes"] and not run["error"]
    return {key: value for key, value in run.items() if key not in ("environment", "key", "log", "attachments")}


def test_a_machine_is_added_listed_cleared_and_removed(server, home, tmp_path):
    (server.home / ".venv").symlink_to(sys.prefix)
    try:
        added = add_runtime("Desk", host="far")
    finally:
        (server.home / ".venv").unlink()
    assert (added.kind, added.host, "cpu" in added.providers) == ("remote", "far", True)
    assert find_runtime("desk").machine.facts.threads == os.cpu_count()
    assert find_runtime("desk").machine.facts.memory_bytes > 10**8
    assert find_runtime("desk").machine_identity == "", "it is this machine, so the two are never timed together"

    save_runtime(replace(find_runtime("desk"), command=(sys.executable,)))
    inspect(Request(model := heavy_model(tmp_path / "m.onnx"), ["cpu@desk"]))
    assert describe_runtimes()[1].cached_bytes == model.stat().st_size
    assert clear_cache("desk") == (model.stat().st_size, 0)
    assert remove_runtime("desk").cached_bytes == 0
    server.wait_until_clean()


@pytest.mark.parametrize(
    ("host", "python", "words"),
    [
        ("stranger", None, "host key that is not known"),
        ("changed", None, "another host key"),
        ("keyless", None, "accepted none of your keys"),
        ("off", None, "refused the connection"),
        ("-oProxyCommand=x", None, "is not a host"),
        ("far; true", None, "is not a host"),
        ("far", "no-such-python", "does not start a Python there.*not found"),
        ("far", "/no such/python -s", "needs quotes"),
        ("far", f"env {sys.executable} -S", "does not have the package (onnxruntime|numpy)"),
    ],
)
def test_what_stops_a_machine_being_added_is_named(server, home, host, python, words):
    known = (server.folder / "known_hosts").read_text()
    with pytest.raises(InputError, match=words):
        add_runtime("desk", python, host=host)
    assert not record_of("desk").exists()
    assert (server.folder / "known_hosts").read_text() == known


def test_a_missing_client_is_named(home, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    with pytest.raises(InputError, match="ssh, is missing"):
        add_runtime("desk", host="far")


def test_names_reach_the_machine_as_they_are(server, laptop, tmp_path):
    (python := tmp_path / HOSTILE).write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    runtime = machines.reach("desk", "far", str(python), 10**9)
    assert runtime.command == (str(python),)

    (folder := tmp_path / "model" / HOSTILE).mkdir(parents=True)
    (folder / HOSTILE).write_text("weights")
    with closing(SshTransport(runtime, runtime.machine, lambda *_: None)) as transport:
        far = transport.put_folder(folder.parent, [f"{HOSTILE}/{HOSTILE}"])
        assert transport.read(f"{far}/{HOSTILE}/{HOSTILE}") == b"weights"
        (folder / HOSTILE).write_text("other weights")
        transport.put_folder(folder.parent, [f"{HOSTILE}/{HOSTILE}"])
        assert transport.get(f"{far}/{HOSTILE}/{HOSTILE}").read_text() == "other weights"


def test_words_are_quoted_for_windows_shells():
    words = [r"C:\Ann's & ‘Bo’ $x\python.exe", "a\\"]
    assert shells.start_of("cmd", words).command.startswith(r'''"C:\Ann's & ‘Bo’ $x\python.exe" "a\\" -c "''')
    assert shells.start_of("powershell", words).command.startswith(r"& 'C:\Ann''s & ‘‘Bo’’ $x\python.exe' 'a\' -c '")
    assert shells.readings_of("cmd", r'"C:\My Python\python.exe" -s') == [(r"C:\My Python\python.exe", "-s")]
    assert (r"C:\My env\Scripts\python.exe",) in shells.readings_of("cmd", "C:\\My env\\")
    for shell, word in (("cmd", "%PATH%"), ("cmd", 'a" & b'), ("powershell", 'a"b'), ("powershell", "a\nb")):
        with pytest.raises(InputError, match="cannot be given"):
            shells.start_of(shell, [word])


@pytest.mark.parametrize(
    ("provider", "name", "workflow"),
    [
        pytest.param("webgpu", "ping_pong", inspect, marks=pytest.mark.provider("webgpu")),
        pytest.param("qnn", "qdq_cnn", inspect, marks=pytest.mark.provider("qnn")),
        ("cpu", "external_data", passes),
    ],
)
def test_reports_equal_local_ones(laptop, provider, name, workflow):
    here, there = (workflow(Request(case(name), [spec])) for spec in (f"{provider}@default", f"{provider}@laptop"))

    assert comparable(there, f"{provider}@laptop") == comparable(here, f"{provider}@default")
    assert (there.runs[0].environment.is_remote, here.runs[0].environment.is_remote) == (True, False)


def test_weights_travel_once_and_do_not_come_back(laptop, tmp_path, monkeypatch):
    moved, take, post = [], link.Link._take, link.Link.post
    monkeypatch.setattr(link.Link, "_take", lambda *call: (moved.append(len(call[2])), take(*call)))
    monkeypatch.setattr(
        link.Link, "post", lambda *call, content=b"": (moved.append(len(content)), post(*call, content=content))[1]
    )
    model, first, second = heavy_model(tmp_path / "m.onnx"), Stages(), Stages()
    inspect(Request(model, ["cpu@laptop"]), first)
    assert 1 < sum(moved) / model.stat().st_size < 1.3
    assert any(stage.startswith("Copying m.onnx (5.76 MB) to the machine 'laptop'") for stage in first.seen)

    moved.clear()
    report = inspect(Request(shutil.copy(model, tmp_path / "renamed.onnx"), ["cpu@laptop"]), second)
    assert report.runs[0].summary and sum(moved) / model.stat().st_size < 0.3
    assert not any("Copying" in stage for stage in second.seen)


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    store = Store(tmp_path / "store", 25)
    work = store.new_work_folder()
    for age, name in enumerate("abc"):
        if name == "c":
            assert store.lend("a", 10, work / "again")
        (work / f"{name}.bin").write_bytes(name.encode() * 10)
        store.keep(name, work / f"{name}.bin")
        os.utime(work / f"{name}.bin", (age, (work / f"{name}.bin").stat().st_mtime))
    (work / "huge").write_bytes(bytes(26))
    store.keep("d", work / "huge")

    assert sorted(path.name for path in (tmp_path / "store" / "files").iterdir()) == ["a", "c"]
    assert (work / "b.bin").read_bytes() == b"b" * 10, "a worker keeps what it was lent"
    assert not store.lend("a", 11, work / "cut short")


def test_machines_are_measured_together_and_given_no_path_of_this_one(laptop, tmp_path, monkeypatch):
    libraries = []
    if compiler := shutil.which("g++"):
        source = b'extern "C" void* RegisterCustomOps(void*, void*) { return 0; }'
        libraries.append(tmp_path / "ops.so")
        subprocess.run([compiler, "-shared", "-x", "c++", "-", "-o", libraries[0]], input=source, check=True)
    both, busy, sent = threading.Barrier(2, timeout=300), {"": 0, "laptop-7": 0}, []
    time_run, ask = profiling.time_run, client.Worker.ask

    def timed(run, *arguments):
        machine = run.target.runtime.machine_identity
        busy[machine] += 1
        if "," not in run.target.spec:
            both.wait()
        time_run(run, *arguments)
        assert busy[machine] == 1
        busy[machine] -= 1

    def asked(worker, task, *arguments):
        sent.extend([encode(task).decode()] * bool(worker.runtime.machine))
        return ask(worker, task, *arguments)

    monkeypatch.setattr(profiling, "time_run", timed)
    monkeypatch.setattr(client.Worker, "ask", asked)
    model = heavy_model(tmp_path / "m.onnx", side=64)
    request = Request(model, ["cpu@laptop", "cpu@laptop,threads=1", "cpu"], custom_op_libraries=libraries)
    report = profiling.profile(request, seconds=0.05, isolate=False)

    assert [(run.error, run.skipped, run.accuracy.verdict) for run in report.runs] == [(None, [], "match")] * 3
    assert all(run.timing.median_ms and run.timing.cold_start for run in report.runs)
    assert any("StartCold" in task for task in sent) and not any(str(tmp_path) in task for task in sent)
    assert any("ops.so" in task for task in sent) == bool(libraries)


@pytest.mark.parametrize("how", ["closed", "silent"])
def test_a_dropped_link_is_the_machines_failure_and_ends_a_hung_worker(server, laptop, monkeypatch, how):
    ask, ended = client.Worker.ask, []

    def drop(worker, event):
        if event.stage == "run" and not ended:
            assert server.workers()
            if how == "silent":
                worker.transport._link.call("bear_silence", 1)
                server.drop_links(silently=True)
                server.wait_until_clean()
            server.drop_links()
            ended.append(True)

    monkeypatch.setattr(
        client.Worker,
        "ask",
        lambda worker, task, timeout=None, _=None: ask(worker, task, timeout, partial(drop, worker)),
    )
    (run,) = api.profile(Request(case("never_finishes"), ["cpu@laptop"])).runs

    assert (run.error.blame, run.error.stage) == ("machine", "link")
    assert "the link to it dropped" in run.error.message and run.summary and run.environment.ort_version
    server.wait_until_clean()


def test_a_crash_there_is_still_the_providers(server, laptop):
    with resolve_target("cpu@laptop").start_worker() as worker:
        worker.describe()
        (process,) = server.workers()
        process.kill()
        with pytest.raises(client.ProviderError, match="killed"):
            worker.ask(client.messages.ListProviders())
        assert "CPUExecutionProvider" in worker.ask(client.messages.ListProviders()).built_in
    server.wait_until_clean()


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize(("search", "section"), [(fix, "fix"), (tune, "tuning")])
def test_a_search_ends_with_its_machine_and_blames_no_rewrite(server, laptop, tmp_path, search, section):
    class Dropping(Observer):
        def publish(self, report):
            if (found := getattr(report, section)) and found.steps:
                server.drop_links()

    model = write_model(tmp_path / "m.onnx", "g (float[n,8] x) => (float[n,8] y) { t = Relu(x) y = Softsign(t) }")
    report = search(Request(model, ["webgpu@laptop"], dims={"n": 2}), Dropping(), output=tmp_path / "best.onnx")

    found = getattr(report, section)
    assert found.steps and not found.is_complete and (tmp_path / "best.onnx").exists()
    assert report.runs[0].error.blame == "machine" and report.runs[0].causes


def test_a_machine_that_is_off_gives_status_3_and_stays_out_of_the_bundle(server, laptop, tmp_path):
    port = server.closed_port
    save_runtime(replace(laptop, machine=replace(laptop.machine, host=f"ssh://ann@desk-12.example:{port}")))
    done = run_cli("inspect", case("clean_cnn"), "-p", "cpu@laptop", "-p", "cpu", "--json", "-o", tmp_path / "b.zip")

    far, near = json.loads(done.stdout)["runs"]
    assert (done.returncode, far["error"]["blame"], near["error"]) == (3, "machine", None)
    assert "desk-12" in far["error"]["blame_reason"]
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        text = b"".join(map(bundle.read, bundle.namelist()))
    assert b"cpu@machine1" in text and not [word for word in (b"desk-12", b"ann@", b"laptop") if word in text]


def test_a_runtime_called_gpu_does_not_spoil_a_bundle(laptop, tmp_path):
    save_runtime(replace(laptop, name="cpu", machine=replace(laptop.machine, host="cpu")))
    report = inspect(Request(case("clean_cnn"), ["cpu"]))
    report.runs[0].provider, report.runs[0].environment = "cpu@cpu", Environment("cpu", is_remote=True)
    export(report, tmp_path / "b.zip")

    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        (run,) = json.loads(bundle.read("report.json"))["runs"]
    assert (run["provider"], run["device"], run["environment"]["runtime"]) == ("cpu@machine1", "cpu", "machine1")


def test_no_model_goes_to_a_machine_that_was_not_named(home):
    contents = Contents("1.24.0", execution_providers=["VitisAIExecutionProvider"])
    save_runtime(Runtime("laptop", ("python",), contents=contents, machine=Machine("far", "sh", 0)))
    there = ProviderStatus("vitisai@laptop", "", "npu", True, "hardware", Environment("laptop", is_remote=True))
    here = ProviderStatus("webgpu", "", "gpu", True, "emulated", Environment("default"))

    assert resolve_target("vitisai").runtime.name == "default"
    assert default_provider([there, here]) == "webgpu"
    assert with_all_spelt_out(["all"], [there, here]) == ["webgpu"]
    assert with_all_spelt_out(["all@laptop"], [there, here]) == ["vitisai@laptop"]


def test_providers_are_listed_without_waiting_for_a_machine(server, laptop, monkeypatch):
    from onnxscope.runtime import availability
    from onnxscope.runtime.remote.memory import remember

    monkeypatch.setattr(availability, "_providers_here", list)
    save_runtime(off := replace(laptop, machine=replace(laptop.machine, host="off")))
    remember(off, [seen := ProviderStatus("cpu@laptop", "CPU", "cpu", True, "hardware")])

    assert list_providers() == [seen]
    (asked,) = list_providers(["laptop"])
    assert (asked.id, asked.available, "refused the connection" in asked.reason) == ("cpu@laptop", False, True)


@pytest.mark.parametrize("is_arm", [True, False])
def test_qnn_goes_by_the_chip_of_the_machine_that_it_runs_on(home, is_arm):
    save_runtime(Runtime("laptop", ("python",), machine=Machine("far", "cmd", 0, MachineFacts("x", True, is_arm))))
    target = resolve_target("qnn@laptop")

    assert ("soc_model" in target.session_spec().options) is not is_arm
    assert bool(target.provider.variables()) is bool(target.provider.variants) is is_arm


@pytest.mark.rig
def test_windows_is_found_by_its_installed_copy_and_reports_as_it_does_locally(server, home, tmp_path, monkeypatch):
    installed = server.folder / "Ann & Bö (名)" / "Programs" / "onnxscope"
    installed.mkdir(parents=True)
    (installed / "python").symlink_to(rig.winpy().with_name("py"))
    server.add_windows("windows", rig.winpy(), installed.parent.parent)
    modules, janitor = link._sources()  # The rig's registry is shared, and may name a copy that another test installed.
    modules = {name: code.replace(shells.INSTALL_KEY, "Absent") for name, code in modules.items()}
    monkeypatch.setattr(link, "_sources", lambda: (modules, janitor))
    monkeypatch.setattr(shells, "INSTALL_KEY", "Absent")
    save_runtime(runtime := machines.reach("pc", "windows", None, 10**9))
    assert runtime.machine.shell == "cmd"
    assert runtime.command[0].endswith(r"Ann & Bö (名)\Programs\onnxscope\python\python.exe")

    model, spec = case("external_data"), rig.dml()
    here, there = (inspect(Request(model, [each])) for each in (spec, "dml@pc"))
    assert comparable(there, "dml@pc") == comparable(here, spec)
    assert there.runs[0].environment.os.startswith("Windows")
    wait_until(lambda: not server.workers() and not any(installed.parent.parent.glob("onnxscope/cache/*/work/*")))


@pytest.mark.parametrize("folder", ["optimum_llama", pytest.param("genai_cpu", marks=pytest.mark.genai)])
def test_a_language_model_generates_on_both_machines(laptop, folder):
    request = Request(FOLDERS / folder, ["cpu@laptop", "cpu"], prompt_tokens=4, new_tokens=3)
    with Analysis(request) as analysis:
        measure_generations(analysis, 0.02)

    found = [(each.provider, each.error, each.agreement.verdict) for each in analysis.report.generations]
    assert found == [("cpu@laptop", None, "match"), ("cpu", None, "match")]
