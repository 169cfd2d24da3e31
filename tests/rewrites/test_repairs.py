from contextlib import suppress

import numpy as np
import onnx
import onnxruntime
import pytest
import rig
from faulty_models import BAKED, PLAIN, SCORES, SQUARE, STALE, save
from onnxscope.compiler.rewrites.editing.checks import Refusal
from onnxscope.compiler.rewrites.results import FixChoices
from onnxscope.compiler.rewrites.rewrite import Problem, all_rewrites
from onnxscope.model.errors import InputError
from onnxscope.model.faults.finder import find_faults
from onnxscope.model.reader import read_model
from onnxscope.model.saving import save_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.report.integrity import find_damage
from onnxscope.workflows.checking import check, is_failure
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Request
from onnxscope.workflows.search.proposals import Edit
from onnxscope.workflows.side_by_side import combine_reports


def repair(path, choices=None, **request):
    """The prediction needs no timing."""
    output = path.with_name("fixed.onnx")
    choices = choices or FixChoices(causes=[])
    return fix(Request(path, ["dml-predicted"], **request), output=output, choices=choices).fix, output


def rewritten(path, name):
    """By one rewrite alone, in the first way that leaves no fault. It needs no worker."""
    model, rewrite, output = with_dimensions(read_model(path), {}), all_rewrites()[name], path.with_name("fixed.onnx")
    for plan in rewrite.plans(model):
        with suppress(Refusal):
            proto, _ = Edit(name, rewrite, Problem("asked"), (model, plan)).apply(model)
            save_model(proto, model.weights_dir, output)
            if not faults_of(output):
                break
    assert_sound(output)
    return output


def faults_of(path):
    return find_faults(with_dimensions(read_model(path), {}))


def run(path, **feeds):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)[0]


def values(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def assert_sound(path):
    onnx.checker.check_model(path, full_check=True)
    assert faults_of(path) == []


@pytest.mark.parametrize(
    ("name", "shape", "axis"),
    [
        ("reshape", (4, 3, 8, 8), 0), ("minus_one", (5, 4, 3), 0), ("silent", (5, 4, 3), 0),
        ("exported_at_two", (6, 6), 0), ("heads", (5, 6, 8), 0), ("computed", (5, 7, 8), 0),
        ("class_token", (5, 4, 3), 0), ("first_state", (5, 4, 3), 1),
    ],
)  # fmt: skip
def test_a_freed_batch_gives_what_the_original_gives_a_piece_at_a_time(tmp_path, name, shape, axis):
    path = save(tmp_path, BAKED[name])
    fixed, x = rewritten(path, "free-sizes"), values(*shape)
    pieces = np.split(x, shape[axis] // (2 if name == "exported_at_two" else 1), axis)
    expected = np.concatenate([run(path, x=piece) for piece in pieces], 2 * axis)
    np.testing.assert_allclose(run(fixed, x=x), expected, rtol=1e-4, atol=1e-4)


def test_other_sizes_than_the_batch_are_freed(tmp_path):
    def freed(name):
        return rewritten(save(tmp_path, BAKED[name]), "free-sizes")

    assert run(freed("heads"), x=values(2, 11, 8)).shape == (2, 11, 8)
    assert run(freed("resize"), x=values(1, 2, 10, 6)).shape == (1, 2, 10, 6)
    assert run(freed("two_sizes"), x=values(3, 5, 8)).shape == (3, 5, 2, 4)
    np.testing.assert_array_equal(run(freed("filled"), x=(x := values(1, 20, 8))), x + 1)
    np.testing.assert_array_equal(run(freed("halves"), x=2 * (z := values(3, 4)), z=z), z)
    assert run(freed("unnamed"), x=values(3, 4), z=values(3, 4)).shape == (3, 2, 4)


def test_a_repair_says_what_it_was_checked_against_and_can_be_pinned(tmp_path):
    outcome, fixed = repair(save(tmp_path, BAKED["reshape"]), dims={"batch": 4})
    assert [step.id for step in outcome.steps] == ["free-sizes", "pin-dimensions"]
    assert "compared with the original where that works (`batch` = 1)" in outcome.steps[0].checked
    assert run(fixed, x=values(4, 3, 8, 8)).shape == (4, 5)


def test_rows_that_differ_are_not_repeated(tmp_path):
    outcome, fixed = repair(save(tmp_path, BAKED["exported_at_two"].replace("_same", "")))
    assert not outcome.steps and not fixed.exists()
    assert "moves the outputs" in outcome.remaining[0].attempts[0].reason


@pytest.mark.parametrize("name", STALE)
def test_stale_declarations_are_mended_with_dimensions_left_free(tmp_path, name):
    code, text = STALE[name]
    fixed = rewritten(path := save(tmp_path, text), "mend-types" if code == "stale-type" else "mend-shapes")
    assert onnx.load(fixed).graph.input == onnx.load(path).graph.input
    onnxruntime.InferenceSession(fixed, providers=["CPUExecutionProvider"])


def test_a_model_that_no_runtime_loads_is_repaired(tmp_path):
    outcome, fixed = repair(save(tmp_path, STALE["cast"][1]))
    assert outcome.before.failure and not outcome.after.failure
    assert outcome.steps[0].repairs == ["stale-type"] and "No runtime loads the original" in outcome.steps[0].checked
    x = values(2, 8).astype(np.float16)
    np.testing.assert_array_equal(run(fixed, x=x, keep=np.array([[True], [False]])), x * [[1], [0]])


def test_a_repair_that_could_be_compared_with_nothing_says_so(tmp_path):
    text = """g (int64[batch,2] x) => (float[batch,2] y) <int32 one = {1}> {
        a = Add(x, one)  c = Cast<to=1>(a)  y = com.microsoft.QuickGelu(c) }"""
    outcome, fixed = repair(save(tmp_path, text))
    assert outcome.error is None and outcome.steps[0].error is None
    assert "compared with nothing" in outcome.steps[0].checked and "at 2 sizes" in outcome.steps[0].checked
    assert run(fixed, x=np.full((3, 2), -1)).tolist() == [[0, 0]] * 3


@pytest.mark.provider("webgpu")
def test_a_reused_name_is_blamed_on_the_file_and_repaired(tmp_path):
    report = fix(Request(save(tmp_path, STALE["cache"][1]), ["webgpu"], run_dims={"steps": 5}))
    assert report.runs[0].error.blame == "file"
    assert [step.id for step in report.fix.steps] == ["mend-shapes"] and report.fix.after.accuracy == "match"


@pytest.mark.rig
def test_directml_runs_a_repaired_model_with_its_width_free(tmp_path):
    path = save(tmp_path, STALE["inner"][1], ir_version=14, opset=26)
    report = fix(Request(path, [rig.dml()], run_dims={"width": 40}), choices=FixChoices(causes=[]))
    assert report.runs[0].error.blame == "file"
    assert [step.id for step in report.fix.steps] == ["mend-shapes", "lower-format"]
    assert report.fix.after.accuracy == "match"


def test_the_format_is_lowered(tmp_path):
    outcome, fixed = repair(save(tmp_path, PLAIN, ir_version=14, opset=26))
    model = onnx.load(fixed)
    assert (model.ir_version, model.opset_import[0].version, outcome.error.largest) == (13, 25, 0)


def test_several_faults_are_repaired_together_unless_skipped(tmp_path):
    path = save(tmp_path, BAKED["silent"].replace("{1,-1}>", "{1,-1}, int64[1,12] f>"), ir_version=14)
    outcome, fixed = repair(path, run_dims={"batch": 3})
    assert [step.id for step in outcome.steps] == ["mend-types", "free-sizes", "lower-format"]
    assert_sound(fixed)
    outcome, _ = repair(path, FixChoices(causes=[], skip=["free-sizes"]))
    assert [step.id for step in outcome.steps] == ["mend-types", "lower-format"]
    assert (outcome.remaining[0].code, outcome.remaining[0].attempts[0].reason) == ("baked-size", "you left it out")


def test_erased_scores_come_back_with_consent(tmp_path):
    path, x = save(tmp_path, SCORES % 2.51), values(1, 4, 50)
    outcome, fixed = repair(path)
    assert not fixed.exists() and [offer.steps[0].id for offer in outcome.offers] == ["skip-rounding"]
    repair(path, FixChoices(causes=[], approved=["skip-rounding"]))
    assert not run(path, x=x)[:, 4:].any()
    np.testing.assert_allclose(run(fixed, x=x)[:, 4:], 1 / (1 + np.exp(-x)), atol=1e-5)


@pytest.mark.parametrize(("batch", "fails"), [(1, False), (4, True)])
def test_check_fails_where_a_broken_model_runs_without_a_word(tmp_path, batch, fails):
    report = check(Request(save(tmp_path, BAKED["silent"]), ["cpu"], run_dims={"batch": batch}))
    assert not report.runs[0].error and any(map(is_failure, report.runs[0].findings)) == fails
    assert find_damage(report) is None
    report.model.faults[0].nodes.append("n99")
    assert "a fault of the file" in find_damage(report)


def test_nothing_runs_a_model_that_cannot_be_allocated(tmp_path):
    request = Request(save(tmp_path, SQUARE), ["cpu"], run_dims={"frames": 10_000_000})
    assert "400 TB" in inspect(request).runs[0].verdict.text
    for workflow in (profile, check, fix):
        with pytest.raises(InputError, match="square of frames"):
            workflow(request)


def test_a_comparison_tells_of_a_second_models_faults(tmp_path):
    sound = inspect(Request(save(tmp_path, PLAIN), ["cpu"]))
    faulty = inspect(Request(save(tmp_path, SCORES % 2.51), ["cpu"]))
    report = combine_reports([(tmp_path / "a.json", sound), (tmp_path / "b.json", faulty)])
    assert find_damage(report) is None and not report.model.faults
    assert any("becomes 0" in note for note in report.comparison.notes)
