import json

import numpy as np
import pytest
from onnxscope.model.errors import InputError
from onnxscope.report.exports import html, markdown
from onnxscope.report.privacy import Cleaner
from onnxscope.report.sections.against_first import accounts
from onnxscope.report.storage import load_report
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.workflows import api, comparing
from onnxscope.workflows.request import Request
from support import run_cli
from twin_models import detectors, saved

PLAIN = "(float[n, 4] a, float[n, 2, 2] b) => (float[n, 4] y) { [flat] f = Flatten(b) [minus] y = Sub(a, f) }"


@pytest.fixture(autouse=True)
def outputs_only(monkeypatch):
    """Timing a run and checking it against the CPU have tests of their own."""
    for name in ("time_run", "check_accuracy"):
        monkeypatch.setattr(comparing, name, lambda *_, **__: None)


def held(folder, *texts, provider="cpu", dims=None, **options):
    first, *others = (saved(folder / f"m{index}.onnx", text) for index, text in enumerate(texts))
    report = comparing.compare(Request(first, [provider], dims or {}), others=others, **options)
    return report, *(entry.against_first for entry in report.comparison.entries[1:])


def test_scores_that_are_quantized_away_differ_at_the_node_that_does_it(tmp_path):
    result = run_cli("compare", *detectors(tmp_path), "-p", "cpu", "-o", tmp_path / "both.json")
    assert result.returncode == 0, result.stderr
    assert "loses channels 4, 5 and 6 of `y`" in result.stdout
    assert "They part at `quantize_all` (QuantizeLinear)" in result.stdout
    first, second = json.loads((tmp_path / "both.json").read_text())["comparison"]["entries"]
    assert (first["against_first"], second["accuracy"], second["against_first"]["verdict"]) == (
        None,
        "match",
        "differs",
    )
    assert 0 < second["against_first"]["error"] < 0.01
    assert load_report(tmp_path / "both.json").comparison.winner != 1


def test_an_issue_leads_with_the_comparison_and_not_with_an_emulators_times(tmp_path):
    original, quantized = detectors(tmp_path)
    report = comparing.compare(Request(original, ["cpu"]), others=[quantized])
    first, second = (each.label for each in report.comparison.entries)
    timed = load_report(SAMPLES_FOLDER / "upscaler_540p.json").runs[0].timing
    timed.emulated, report.runs[0].timing = True, timed
    issue = markdown.issue(report)
    assert issue.startswith(f"# {markdown.plain(second)} gives other results than {markdown.plain(first)}\n")
    assert issue.index("it loses channels") < issue.index("Everything runs on the CPU")
    assert "Dearest kernels" not in issue and "Timeline of one" not in html.render(report)


def test_inputs_get_the_same_values_whatever_their_order_names_types_and_sizes(tmp_path):
    reordered = "(float[3, 2, 2] b, float[3, 4] a) => (float[3, 4] y) { f = Flatten(b) y = Sub(a, f) }"
    halves = """(float16[k, 2, 2] q, float16[k, 4] p) => (float[k, 4] z)
        { a = Cast<to=1>(p) b = Cast<to=1>(q) f = Flatten(b) z = Sub(a, f) }"""
    report, pinned, narrow = held(tmp_path, PLAIN, reordered, halves)
    assert [(each.verdict, each.error) for each in (pinned, narrow)] == [("match", 0)] * 2
    assert [run.sizes for run in report.runs] == [{"n": 3}, {}, {"k": 3}]
    assert narrow.renamed == {"a": "p", "b": "q", "y": "z"}


def test_outputs_that_are_both_renamed_and_reordered_pair_up_by_their_operators(tmp_path):
    _, against = held(
        tmp_path,
        "(float[8] x) => (float[8] p, float[8] q) { p = Relu(x) q = Tanh(x) }",
        "(float[8] x) => (float[8] v, float[8] u) { u = Relu(x) v = Tanh(x) }",
    )
    assert (against.verdict, against.renamed) == ("match", {"p": "u", "q": "v"})


def test_what_cannot_be_matched_is_not_comparable_and_says_why(tmp_path):
    causes = {
        "takes `c`": "(float[n, 4] a, float[n, 2, 2] b, float[1] c) => (float[n, 4] y) { y = Add(a, c) }",
        "`a` is 5 × 4": "(float[5, 4] a, float[5, 2, 2] b) => (float[5, 4] y) { y = Relu(a) }",
        "`a` is int64": "(int64[n, 4] a, float[n, 2, 2] b) => (float[n, 4] y) { y = Cast<to=1>(a) }",
        "2 × 2 × 2 in the other": "(float[n, 4] a, float[n, 2, 2] b) => (float[n, 2, 2] y) { y = Relu(b) }",
        "random": "(float[n, 4] a, float[n, 2, 2] b) => (float[n, 4] y) { y = RandomNormalLike(a) }",
    }
    _, *results = held(tmp_path, PLAIN, *causes.values(), provider="dml-predicted", dims={"n": 2})
    for cause, result in zip(causes, results, strict=True):
        assert (result.verdict, result.error) == ("not-comparable", None)
        assert cause in result.text


def test_the_error_is_pooled_over_samples_of_any_size(tmp_path):
    (data := tmp_path / "data").mkdir()
    samples = {"private.npy": np.float32([[-3, 1]]), "long.npy": np.float32([[9, -1], [2, 7], [5, 4]])}
    for name, value in samples.items():
        np.save(data / name, value)
    models = [f"(float[n, 2] x) => (float[n, 2] logits) {{ logits = {op}(x) }}" for op in ("Identity", "Abs")]
    report, result = held(tmp_path, *models, data=data, max_error=0.5)
    whole = np.concatenate([*samples.values()])
    assert result.error == pytest.approx(np.linalg.norm(abs(whole) - whole) / np.linalg.norm(whole))
    assert (result.verdict, result.samples, result.sample) == ("match", 2, "private.npy")
    assert (result.outputs[0].same_top_classes, result.outputs[0].top_classes) == (3, 4)
    assert "private" not in Cleaner(report).report().model_dump_json()
    with pytest.raises(InputError, match=r"sample private\.npy does not fit m1\.onnx"):
        held(tmp_path, models[0], models[0].replace("[n,", "[3,"), data=data)


def test_layers_line_up_by_structure_where_every_name_has_changed(tmp_path):
    def layers(p, slope):
        return f"""(float[8, 2] {p}x) => (float[8, 2] {p}y) <float[2, 2] {p}w = {{1, 2, -3, 1}}> {{
            [{p}_one] {p}a = MatMul({p}x, {p}w) [{p}_two] {p}b = LeakyRelu<alpha=0.1>({p}a)
            [{p}_three] {p}c = MatMul({p}b, {p}w) [{p}_four] {p}d = LeakyRelu<alpha={slope}>({p}c)
            [{p}_five] {p}y = MatMul({p}d, {p}w) [{p}_scalar] {p}s = ReduceSum<keepdims=0>({p}x) }}"""

    report, result = held(tmp_path, layers("old", 0.1), layers("new", 0.9), provider="dml-predicted")
    assert [each.error > 0 for each in result.layers] == [False, False, False, True, True, False]
    ((_, account),) = accounts(report)
    assert "They part at `new_four` (LeakyRelu), which stands for the first model's `old_four`" in account.notes[0].text
    assert result.on_cpu


def test_results_of_other_lengths_part_where_they_are_chosen(tmp_path):
    text = """(float[400] x) => (float[1, found] y) <float least = {%s}>
        { above = Greater(x, least) [choose] at = NonZero(above) [take] y = Gather(x, at) }"""
    report, result = held(tmp_path, text % 0.0, text % 0.5)
    assert (result.verdict, report.graph.label(result.parting.first_node)) == ("differs", "choose")
    assert "its shape is" in result.outputs[0].note


def test_the_api_holds_providers_against_the_first_on_samples(tmp_path):
    model = saved(tmp_path / "m.onnx", "(float[n] x) => (float[n] y) { y = Relu(x) }")
    np.save(tmp_path / "one.npy", np.float32([1, 2]))
    report = api.compare(
        api.Request(model, ["cpu", "cpu,session.use_env_allocators=0", "dml-predicted"]), data=str(tmp_path)
    )
    _, again, predicted = (entry.against_first for entry in report.comparison.entries)
    assert (again.verdict, again.samples, predicted.verdict) == ("match", 1, "not-comparable")
    with pytest.raises(InputError, match="--max-error takes a share"):
        api.compare(api.Request(model, "cpu"), model, max_error=float("nan"))


def test_without_a_run_only_placement_is_compared(tmp_path):
    result = run_cli("compare", *detectors(tmp_path), "-p", "cpu", "--no-run", "--json")
    report = json.loads(result.stdout)
    assert all("summary" in run and "timing" not in run and "accuracy" not in run for run in report["runs"])
    assert report["comparison"]["entries"][1]["against_first"]["verdict"] == "not-comparable"
