"""`-p all`, placing side by side, and the table of targets."""

import psutil
import pytest
from onnxscope.app.terminal.progress import TerminalProgress
from onnxscope.model.errors import InputError
from onnxscope.report.exports import html, markdown
from onnxscope.report.exports.terminal import print_report
from onnxscope.report.sections.targets import headline, opening_sections, shared_causes, target_row
from onnxscope.runtime.client import Worker
from onnxscope.runtime.results import Environment, ProviderStatus
from onnxscope.runtime.target_sets import with_all_spelt_out
from onnxscope.workflows import api, default_provider
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Observer, Request
from support import case


def status(spec, device="gpu", available=True):
    runtime = spec.partition("@")[2] or "default"
    return ProviderStatus(spec, spec, device, available, environment=Environment(runtime))


MACHINE = [status("qnn", "npu"), status("cuda", available=False), status("dml-predicted"), status("cpu", "cpu")]


@pytest.mark.parametrize(
    ("specs", "more", "expected"),
    [
        (["all"], [], ["qnn", "dml-predicted"]),
        (["cpu", "dml-predicted", "ALL"], [], ["cpu", "dml-predicted", "qnn"]),
        (["all"], ["dml@old", "dml:1@old", "qnn@old"], ["qnn", "dml@old", "dml:1@old", "qnn@old"]),
        (["all", "dml-predicted"], ["dml"], ["qnn", "dml", "dml-predicted"]),
        (["all@old"], ["qnn@old"], ["qnn@old"]),
    ],
)
def test_all_is_every_accelerator_and_no_prediction_of_a_real_one(specs, more, expected):
    assert with_all_spelt_out(specs, [*MACHINE, *map(status, more)]) == expected


@pytest.mark.parametrize(("spec", "words"), [("all@gone", "runtime called 'gone'"), ("all,a=b", "--option")])
def test_an_all_that_means_nothing_is_refused(spec, words):
    with pytest.raises(InputError, match=words):
        with_all_spelt_out([spec], MACHINE)


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    # Other tests add the rig to the shared home, and `all` would ask it too.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONNXSCOPE_HOME", str(tmp_path_factory.mktemp("home")))
        return api.inspect(Request(case("dynamic_batch"), ["all"]))


@pytest.mark.provider("qnn", "webgpu")
def test_each_target_has_a_row_and_a_prediction_is_marked(everywhere):
    rows = {run.provider: target_row(run, everywhere.graph).cells[1:] for run in everywhere.runs}
    assert "cpu" not in rows
    assert rows["qnn"][:3] == ("0%", "0", "Free dimensions: batch")
    assert rows["webgpu"][:3] == ("100%", "1", "None")
    if "dml-predicted" in rows:
        assert rows["dml-predicted"] == ("~100%", "~1", "Free dimensions: batch (slow path)", "predicted")


@pytest.mark.provider("qnn", "webgpu")
def test_a_shared_cause_is_said_once(everywhere, capsys):
    (shared,) = shared_causes(everywhere.runs, everywhere.graph)
    assert len(shared.causes) > 1 and "webgpu" not in [run.provider for run, _ in shared.causes]
    print_report(everywhere)
    text = capsys.readouterr().out
    assert text.index("Worst cause") < text.index("dynamic-shape")
    assert text.count("--dim batch=1") == text.count("[dynamic-shape") == 1
    assert all("Worst cause" in page for page in (html.render(everywhere), markdown.issue(everywhere)))


def test_a_fault_of_the_file_is_told_once_and_blamed_on_no_target(capsys):
    print_report(inspect(Request(case("external_data_missing"), ["cpu", "dml-predicted"])))
    text = capsys.readouterr().out
    assert "No target loads the model." in text and text.count("Fails, because of the file") == 2
    assert text.count("is missing") == 1


def test_one_target_has_no_table():
    assert not opening_sections(inspect(Request(case("clean_cnn"), ["dml-predicted"])))


@pytest.fixture
def silent_cpu(monkeypatch):
    """The first worker of `cpu` stops answering once it has started. The list gets its process."""
    describe, frozen = Worker.describe, []

    def describe_and_freeze(worker):
        description = describe(worker)
        if worker.provider.id == "cpu" and not frozen:
            frozen.append(psutil.Process(worker.transport.process.pid))
            for process in (*frozen[0].children(recursive=True), frozen[0]):
                process.suspend()
        return description

    monkeypatch.setattr(Worker, "describe", describe_and_freeze)
    return frozen


def test_a_target_that_hangs_costs_only_its_row(silent_cpu):
    report = inspect(Request(case("clean_cnn"), ["cpu", "dml-predicted"], timeout=3))
    rows = [target_row(run, report.graph) for run in report.runs]
    assert [row.worst for row in rows] == ["Gave no answer in time", "None"]
    assert headline(rows).text.endswith("(1 by prediction); CPU fares worst.")


def test_others_answer_while_one_hangs_and_a_cancel_ends_it(silent_cpu):
    class CancelAtFirstAnswer(Observer):
        placed = ()

        def publish(self, report):
            self.placed = [run.provider for run in report.runs if run.summary]

        def progress(self, stage, fraction=None):
            if self.placed and silent_cpu:
                raise KeyboardInterrupt

    observer = CancelAtFirstAnswer()
    with pytest.raises(KeyboardInterrupt):
        inspect(Request(case("clean_cnn"), ["cpu", "dml-predicted"], timeout=60), observer)
    assert observer.placed == ["dml-predicted"]
    assert not silent_cpu[0].is_running()


def test_all_tells_of_an_installed_provider_that_does_not_start(monkeypatch, capsys):
    broken = ProviderStatus("webgpu", "WebGPU", "gpu", False, reason="No adapter.", did_not_start=True)
    monkeypatch.setattr(default_provider, "list_providers", lambda *_, **__: [*MACHINE, broken])
    default_provider.spell_out_all(request := Request(case("clean_cnn"), ["all"]), TerminalProgress())
    assert request.providers == ["qnn", "dml-predicted"]
    assert capsys.readouterr().err == "onnxscope: webgpu is left out, since it did not start. No adapter.\n"
