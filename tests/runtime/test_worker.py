"""A worker's provider may fail to start, crash or hang, and the worker never outlives its owner."""

import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.runtime.providers.webgpu import WebGpu
from onnxscope.runtime.results import Failure, ProviderError
from onnxscope.runtime.runtimes import Runtime
from onnxscope.runtime.session import Session
from onnxscope.runtime.skipping import collecting_skips
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker.messages import FindFiles
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import case


def endless_run(worker, **arguments):
    model = with_dimensions(read_model(case("never_finishes")), {})
    Session(worker, resolve_target("cpu"), model.proto).run(make_inputs(model, {}, 0), **arguments)


def is_gone(processes):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes):
                return True
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    return False


def test_a_provider_that_is_not_there_fails_and_is_not_replaced_by_the_cpu():
    [run] = inspect(Request(case("clean_cnn"), ["vitisai"])).runs

    assert run.error.stage == "start"
    assert "has no VitisAIExecutionProvider" in run.error.message
    assert {node.device for node in run.nodes} == {None}


@pytest.mark.provider("qnn")
def test_a_provider_that_gives_up_on_its_device_is_not_replaced_by_the_cpu():
    [run] = inspect(Request(case("clean_cnn"), ["qnn,soc_model=9999"])).runs

    assert "soc_model" in run.error.message


@pytest.mark.provider("webgpu")
def test_a_device_that_is_not_there_is_refused_with_those_that_are():
    with (
        resolve_target("webgpu:7").start_worker(60) as worker,
        pytest.raises(ProviderError, match=r"no device 7.*offers 0"),
    ):
        worker.describe()


def test_a_runtime_whose_program_has_gone_says_so(tmp_path):
    target = replace(resolve_target("cpu"), runtime=Runtime("gone", (str(tmp_path / "python"),)))

    with target.start_worker(60) as worker, pytest.raises(ProviderError, match="'gone' cannot start"):
        worker.describe()


@pytest.mark.provider("webgpu")
@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux plugin is known to abort")
def test_a_native_crash_is_reported_and_the_next_task_gets_a_fresh_process():
    class VirtualWebGpu(WebGpu):
        def binding(self):
            return replace(super().binding(), virtual_devices_on="linux", exact_device=True)

    target = replace(resolve_target("webgpu"), provider=VirtualWebGpu())
    with target.start_worker(60) as worker:
        if not worker.describe().device.virtual:
            pytest.skip("a real GPU comes before the virtual one")
        session = Session(worker, target, read_model(case("clean_cnn")).proto)
        with pytest.raises(ProviderError) as raised:
            session.compile(verbose=False)

        failure = raised.value.failure
        assert (failure.kind, failure.stage, failure.message) == ("crash", "load", "Its process ended (aborted).")
        assert "BufferManager" in failure.detail
        assert worker.ask(FindFiles([]))


def test_a_crash_in_listing_kernels_is_skipped_and_not_tried_again(monkeypatch):
    def crash(task):
        asked.append(task)
        raise ProviderError(Failure("load", "Its process ended (segmentation fault).", kind="crash"))

    asked, skipped = [], []
    with resolve_target("cpu").start_worker(60) as worker, collecting_skips(skipped):
        monkeypatch.setattr(worker, "ask", crash)
        assert worker.kernel_definitions == worker.kernel_definitions == []
    assert (len(asked), [each.analysis for each in skipped]) == (1, ["Listing the provider's kernels"])


def test_a_hang_is_a_timeout_and_the_next_task_gets_a_fresh_process():
    with resolve_target("cpu").start_worker(60) as worker:
        worker.describe()
        worker.timeout = 2
        with pytest.raises(ProviderError) as raised:
            endless_run(worker)

        assert raised.value.failure.kind == "timeout"
        assert worker.ask(FindFiles(["worker"]))


def test_cancelling_ends_the_process():
    def cancel(event):
        if event.stage == "run":
            raise KeyboardInterrupt

    with resolve_target("cpu").start_worker(60) as worker:
        process = psutil.Process(worker.transport.process.pid)
        with pytest.raises(KeyboardInterrupt):
            endless_run(worker, on_event=cancel)

        assert is_gone([process])
    assert not worker.transport.get("").exists()


def test_nothing_outlives_an_owner_that_is_killed():
    owner = textwrap.dedent("""
        import sys
        sys.path[:0] = sys.argv[1:]
        from test_worker import endless_run, resolve_target
        worker = resolve_target("cpu").start_worker(600)
        endless_run(worker, on_event=lambda event: event.stage == "run" and print(worker.transport.get(""), flush=True))
    """)
    here = Path(__file__).parent
    with subprocess.Popen(
        [sys.executable, "-c", owner, here, here.parent], stdout=subprocess.PIPE, text=True
    ) as process:
        folder = Path(process.stdout.readline().strip())
        family = psutil.Process(process.pid).children(recursive=True)
        assert (folder / "worker").is_dir()
        process.kill()

    assert len(family) >= 2
    assert is_gone(family)
    assert not folder.exists()
