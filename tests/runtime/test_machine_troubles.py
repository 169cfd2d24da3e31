"""Another machine that is small, busy, noisy or damaged, or that is left in the middle of a job."""

import io
import os
import shutil
import sys
import zipfile
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from machine_work import Stages, heavy_model
from onnxscope.model.errors import InputError
from onnxscope.model.faults import memory
from onnxscope.report.scrubbing import machine_aliases, text_scrubber
from onnxscope.runtime.remote import frames, store, transport
from onnxscope.runtime.remote.store import Store
from onnxscope.runtime.runtimes import find_runtime, save_runtime
from onnxscope.runtime.survey import surveyed
from onnxscope.workflows import api
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.checking import check
from onnxscope.workflows.exporting import export, gather_evidence
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from onnxscope.workflows.runtimes import add_runtime, describe_runtimes
from support import case, write_model

SQUARE = "g (float[512,1] x) => (float[512,512] y) { t = Transpose(x) y = MatMul(x, t) }"


def with_memory(runtime, size):
    machine = replace(runtime.machine, facts=replace(runtime.facts, memory_bytes=size))
    save_runtime(replace(runtime, machine=machine))


def test_a_model_is_too_large_for_the_machine_that_is_to_run_it(laptop, tmp_path):
    model = write_model(tmp_path / "m.onnx", SQUARE)
    with_memory(laptop, 500_000)

    assert not inspect(Request(model, ["cpu"])).model.faults
    report = inspect(Request(model, ["cpu", "cpu@laptop"]))
    assert "The machine 'laptop' has 500 kB of memory" in report.model.faults[0].text
    with pytest.raises(InputError, match=r"was not run.*'laptop' has 500 kB"):
        check(Request(model, ["cpu@laptop"]))
    export(report, tmp_path / "b.zip")
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        assert b"laptop" not in b"".join(map(bundle.read, bundle.namelist()))

    surveyed(find_runtime("laptop"))
    assert find_runtime("laptop").facts.memory_bytes > 10**8, "it is looked at again with the providers"


def test_what_fits_only_the_other_machine_is_never_run_here(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "psutil", SimpleNamespace(virtual_memory=lambda: SimpleNamespace(total=500_000)))
    with_memory(laptop, 10**9)

    for model, runtime in ((write_model(tmp_path / "m.onnx", SQUARE), "laptop"), (case("clean_cnn"), "default")):
        with Analysis(Request(model, ["cpu@laptop"])) as analysis:
            assert not analysis.model.info.faults and analysis.workload.feeds
            assert analysis.cpu_session().target.runtime.name == runtime


def test_a_job_waits_for_another_process_on_that_machine_and_not_for_itself(laptop, monkeypatch):
    request = Request(case("clean_cnn"), ["cpu@laptop"])
    waiting = "Waiting for another job on the machine 'laptop'"
    with closing(transport.SshTransport(laptop, laptop.machine, lambda *_: None)) as other:
        other.take_turn()
        inspect(request, own := Stages())
        monkeypatch.setattr(transport, "_OWNER", "another process")

        class Patient(Stages):
            def progress(self, stage, fraction=None):
                super().progress(stage)
                if stage == waiting and self.seen.count(waiting) == 2:
                    other._link._kill()  # As when that process is killed.

        (run,) = inspect(request, patient := Patient()).runs

    assert run.summary and not run.error and waiting not in own.seen
    assert waiting in patient.seen and waiting not in patient.seen[patient.seen.index("Loading on CPU") :]


def test_nothing_is_concluded_from_a_machine_that_is_off(laptop, tmp_path):
    save_runtime(replace(laptop, machine=replace(laptop.machine, host="off")))
    request, output = Request(case("ping_pong"), ["cpu@laptop"]), tmp_path / "out.onnx"

    for report in (api.tune(request), api.reduce(request, output), api.quantize(request, output)):
        assert [run.error.blame for run in report.runs] == ["machine"]
        assert not (report.tuning or report.reduction or report.quantization)
    report = api.split(request, tmp_path / "parts", at=["act1"])
    assert report.runs[0].error.blame == "machine" and len(report.splitting.parts) == 2, "it says what it wrote"


def test_a_bundle_is_written_although_its_machine_has_gone_since(laptop, tmp_path):
    report = inspect(request := Request(case("custom_op"), ["cpu@laptop"]))
    save_runtime(replace(laptop, machine=replace(laptop.machine, host="off")))
    export(gather_evidence(report, request, Stages())[0], tmp_path / "b.zip")

    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        text = bundle.read("report.json")
    assert b"'machine1' refused the connection" in text and b"laptop" not in text and b"ssh off" not in text


def test_what_the_login_shell_prints_is_passed_over(server, home):
    banner = r"""printf 'Welcome \377\n{"size": 3}\nno end of line'; echo 'stty: not a terminal' >&2"""
    server.add_host("noisy", f'{banner}; exec sh -c "$SSH_ORIGINAL_COMMAND"')
    server.add_host("closed", "echo This account is not available.; exit 1")

    assert "cpu" in add_runtime("desk", sys.prefix, host="noisy").providers, "and an environment's folder will do"
    with pytest.raises(InputError, match="This account is not available"):
        add_runtime("other", sys.executable, host="closed")


def test_other_output_is_skipped_between_frames_and_noticed_inside_one():
    sent = frames.frame({"reply": 1}, b"weights\n")
    stream = io.BytesIO(
        b'You have mail\n{"size": 3}\n$ ' + sent + sent.replace(b"wei", b"weiMAIL\n") + sent + sent[:-1]
    )

    assert frames.read_frame(stream)[1] == b"weights\n"
    with pytest.raises(frames.GarbledError):
        frames.read_frame(stream)
    assert frames.read_frame(stream)[0]["reply"] == 1
    with pytest.raises(EOFError):
        frames.read_frame(stream)


def test_a_cached_file_that_was_written_to_is_sent_again(server, laptop, tmp_path):
    model = heavy_model(tmp_path / "m.onnx")
    inspect(Request(model, ["cpu@laptop"]))
    (kept,) = (server.cache / "files").iterdir()
    kept.write_bytes(bytes(kept.stat().st_size))

    inspect(Request(model, ["cpu@laptop"]))
    assert kept.read_bytes() == model.read_bytes()


@pytest.mark.parametrize("setting", ["export ONNXSCOPE_HOME=/dev/null/ann", "ulimit -f 4000"])
def test_a_cache_that_cannot_be_written_costs_only_that_machines_run(laptop, tmp_path, setting):
    save_runtime(replace(laptop, command=("sh", "-c", f'{setting}; exec "$0" "$@"', sys.executable)))
    far, near = inspect(Request(heavy_model(tmp_path / "m.onnx"), ["cpu@laptop", "cpu"])).runs

    assert (far.error.blame, near.error) == ("machine", None)
    assert "cannot keep files in its cache" in far.error.message and "ann" not in far.error.message.split("(")[1]
    if "HOME" in setting:
        assert "cannot keep files" in describe_runtimes()[1].contents.problem


@pytest.mark.parametrize(("free", "size", "left"), [(10**10, 10, 2), (2**28 - 10, 0, 1), (0, 15, 0), (0, 21, 2)])
def test_a_full_disk_costs_the_cache_its_files_only_if_that_helps(tmp_path, monkeypatch, free, size, left):
    cache = Store(tmp_path / "store", 100)
    for name in "ab":
        (tmp_path / f"{name}.bin").write_bytes(bytes(10))
        cache.keep(name, tmp_path / f"{name}.bin")
    monkeypatch.setattr(store, "shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=free)))

    assert not cache.lend("c", size, tmp_path / "c.bin")
    assert cache.held_bytes() == 10 * left


def test_a_folder_that_a_killed_agent_left_is_removed(tmp_path):
    cache = Store(tmp_path, 0)
    left, used = cache.new_work_folder(), cache.new_work_folder()
    os.utime(left, (0, 0))

    Store(tmp_path, 0)
    assert (left.exists(), used.exists()) == (False, True)


@pytest.mark.parametrize("trouble", ["dropped", "deleted", "cancelled"])
def test_an_upload_that_is_cut_short_leaves_nothing(server, laptop, tmp_path, trouble):
    class Meddling(Stages):
        def progress(self, stage, fraction=None):
            super().progress(stage)
            if stage.startswith("Copying") and not fraction:
                if trouble == "cancelled":
                    raise KeyboardInterrupt
                server.drop_links() if trouble == "dropped" else shutil.move(server.cache, tmp_path / "gone")

    request, observer = Request(heavy_model(tmp_path / "m.onnx"), ["cpu@laptop"]), Meddling()
    if trouble == "cancelled":
        with pytest.raises(KeyboardInterrupt):
            inspect(request, observer)
        # The stage goes into the report's error, and so into a bundle.
        assert "laptop" not in text_scrubber(machines=machine_aliases(()))(observer.seen[-1])
    else:
        assert inspect(request, observer).runs[0].error.blame == "machine"
    server.wait_until_clean()
    assert not any(server.cache.glob("files/*"))
