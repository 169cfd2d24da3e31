import json

import onnx
import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.profiler.comparison.results import Entry
from onnxscope.profiler.comparison.speed import find_winner
from onnxscope.profiler.timing.results import Latency, Timing
from onnxscope.report.storage import load_report
from onnxscope.workflows.comparing import compare
from onnxscope.workflows.exporting import export
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from support import case, run_cli

BRIEFLY = 0.05


def race(*runs, **changes_to_first):
    """Each run is (median, half the width of its samples)."""
    entries = [Entry(f"run{index}", "cpu", evidence="hardware") for index in range(len(runs))]
    for field, value in changes_to_first.items():
        setattr(entries[0], field, value)
    timings = []
    for median, width in runs:
        samples = [median + width * step / 10 for step in range(-10, 11)]
        timings.append(Timing(median, {}, host_io=Latency(median, samples[-3], samples[-1], 0.0, samples)))
    return find_winner(entries, timings)


def test_a_winner_needs_more_than_noise():
    assert race((20, 1), (10, 1), (30, 1))[0] == 1
    assert race((10, 5), (14, 5))[0] is None
    assert race((10, 0), (10.5, 0))[0] is None
    assert race((0.005, 0), (0.01, 0))[0] is None


def test_a_model_that_was_only_placed_is_not_said_to_have_run():
    entries = [Entry("timed", "cpu", evidence="hardware"), Entry("placed", "webgpu", evidence="emulated")]
    assert find_winner(entries, [Timing(1, {}), None])[1] == "No winner: `placed` went untimed."


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"evidence": "emulated"}, "emulator"),
        ({"evidence": "predicted"}, "did not run"),
        ({"accuracy": "differs"}, "wrong answer"),
        ({"failure": "It crashed."}, "failed"),
    ],
)
def test_only_right_answers_on_hardware_can_win_or_be_beaten(change, reason):
    for times in ([(1, 0), (10, 0)], [(10, 0), (1, 0)]):
        winner, text = race(*times, **change)
        assert winner is None
        assert reason in text


@pytest.mark.rig
@pytest.mark.provider("qnn", "webgpu")
def test_one_comparison_holds_every_kind_of_provider():
    providers = ["cpu", "webgpu", "qnn", rig.dml(), "dml-predicted"]
    report = compare(Request(case("old_opset"), providers), seconds=BRIEFLY)
    entries, rows = report.comparison.entries, report.comparison.rows
    assert [run.provider for run in report.runs] == [entry.provider for entry in entries] == providers
    assert [entry.accuracy for entry in entries] == ["match", "match", "differs", "match", None]
    assert all(entry.low_ms <= entry.median_ms <= entry.high_ms and entry.peak_bytes for entry in entries[:4])
    assert (entries[4].median_ms, entries[4].accelerated_share) == (None, 1)
    assert [row.name for row in rows] == [node.name for node in report.graph.nodes]
    assert [row.name for row in rows if row.differs] == ["clip", "up"]
    assert [cell.wrong for cell in rows[1].cells] == [False, False, True, False, False]


@pytest.mark.provider("webgpu")
def test_one_provider_failing_does_not_lose_the_others():
    result = run_cli("compare", case("accepted_then_fails"), "-p", "webgpu", "-p", "cpu", "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 3
    assert report["runs"][0]["error"]["stage"] == "run"
    assert report["runs"][1]["accuracy"]["verdict"] == "match"
    assert report["comparison"]["winner"] is None


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Reports of a model before and after a node was put in front of it."""
    folder = tmp_path_factory.mktemp("reports")
    model = onnx.load(case("clean_cnn"))
    first = model.graph.node[0]
    model.graph.node.insert(0, onnx.helper.make_node("Abs", first.input[:1], ["positive"], "=added"))
    model.graph.node[1].input[0] = "positive"
    onnx.save(model, folder / "after.onnx")
    for name, path in (("before", case("clean_cnn")), ("after", folder / "after.onnx")):
        export(inspect(Request(path, ["cpu"])), folder / f"{name}.json")
    return folder / "before.json", folder / "after.json"


def test_saved_reports_of_a_changed_model_line_up_by_name(saved, tmp_path):
    result = run_cli("compare", *saved, "-o", tmp_path / "both.json")
    assert result.returncode == 0, result.stderr
    assert "not in this model" in result.stdout
    report = load_report(tmp_path / "both.json")
    added, *shared = report.comparison.rows
    assert (added.name, added.cells[0], added.differs) == ("=added", None, True)
    assert [(row.cells[0].node, row.cells[1].node) for row in shared] == [
        (f"n{index}", f"n{index + 1}") for index in range(len(shared))
    ]
    assert not any(row.differs for row in shared)
    assert [node.id for node in report.runs[1].nodes] == [node.id for node in report.graph.nodes]
    assert report.comparison.notes[0].startswith("Model:")


def test_another_driver_is_pointed_out(saved, tmp_path):
    report = load_report(saved[0])
    report.runs[0].environment.driver = "31.0.15"
    export(report, tmp_path / "last month.json")
    comparison = compare(Request(saved[0]), others=[tmp_path / "last month.json"]).comparison
    assert [entry.label for entry in comparison.entries] == ["before: CPU", "last month: CPU"]
    assert "31.0.15" in comparison.notes[0]


def test_one_run_is_no_comparison(saved):
    for request in (Request(saved[0]), Request(case("clean_cnn"), ["cpu"])):
        with pytest.raises(InputError, match="needs two"):
            compare(request)
