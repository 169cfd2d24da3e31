"""Tuning on real providers. Where times decide they are set, since no test may depend on this machine's speed."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnxscope.compiler.tuning.results import TuneChoices
from onnxscope.model.errors import InputError
from onnxscope.profiler.timing.latency import latency_of
from onnxscope.report.exports.terminal import print_report
from onnxscope.runtime import session_code
from onnxscope.runtime.providers.base import BoundDevice, SpeedOption
from onnxscope.runtime.providers.cpu import Cpu
from onnxscope.runtime.providers.webgpu import WebGpu
from onnxscope.runtime.results import Failure, ProviderError
from onnxscope.runtime.session import Session
from onnxscope.runtime.worker.bound import BoundModel, Buffers, Copier
from onnxscope.workflows import api
from onnxscope.workflows.request import Observer, Request
from onnxscope.workflows.tuning.moves import capture
from onnxscope.workflows.tuning.tuner import tune
from rewriting import parse, run
from support import case, run_cli

WEIGHT = np.random.default_rng(0).normal(0, 0.2, (32, 32)).astype(np.float32)
X = np.random.default_rng(1).normal(size=(3, 32)).astype(np.float32)
CAPTURE = "option:enableGraphCapture"


def saved(folder, text="g (float[batch,32] x) => (float[batch,32] y) { p = MatMul(x, w)\n y = Relu(p) }", **constants):
    onnx.save(parse(text, w=WEIGHT, **constants), folder / "m.onnx")
    return folder / "m.onnx"


def ids(items):
    return [each.id for each in items]


def loaded(tuning, path):
    module = {}
    exec(tuning.code["python"], module)
    return module["load"](str(path))


@pytest.fixture
def clock(monkeypatch):
    """Takes a function from a session's traits, which are its options and operators, to its time."""

    def set_times(time_of):
        def latencies(rivals, seconds):
            traits = (
                {*each.target.settings.options, *(node.op_type for node in each._source.model.graph.node)}
                for each, _ in rivals
            )
            return [latency_of([time_of(each)] * 9) for each in traits]

        for module in ("tuning.bench", "search.judging"):
            monkeypatch.setattr(f"onnxscope.workflows.{module}.measure_latencies", latencies)

    return set_times


@pytest.fixture
def options(monkeypatch):
    """Gives the CPU session options that do nothing, and returns their keys."""

    def declare(*names):
        keys = [f"session.{name}" for name in names]
        monkeypatch.setattr(
            Cpu, "speed_options", tuple(SpeedOption(f"{key}=1", "Set it", is_major=True) for key in keys)
        )
        monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 1)
        return keys

    return declare


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(WebGpu, "identify", lambda *_: BoundDevice("hardware", "GPU"))
    monkeypatch.setattr(WebGpu, "speed_options", ())


def test_moves_that_help_only_together_are_found_and_idle_ones_dropped(tmp_path, clock, options):
    early, left, right, noise = options("early", "left", "right", "noise")
    clock(lambda has: (5.0 if {left, right} <= has else 9.0 if early in has else 10.0) - 0.01 * (noise in has))
    tuning = api.tune(Request(saved(tmp_path), ["cpu"])).tuning
    assert ids(tuning.steps) == [f"option:{left}", f"option:{right}"]
    assert (tuning.before_ms, tuning.after_ms) == (10.0, 5.0) and "2.00× as fast" in tuning.text
    reasons = {each.id: each.reason for each in tuning.rejected}
    assert "adds nothing" in reasons[f"option:{early}"] and "within the noise" in reasons[f"option:{noise}"]
    assert all(left in code and early not in code for code in tuning.code.values()) and len(tuning.code) == 3


def test_a_stale_or_crashing_candidate_costs_only_itself(tmp_path, clock, options, monkeypatch):
    stale, crashing, sound = options("stale", "crashing", "sound")
    real, first = Session.run, {}

    def faulty(session, feeds):
        if crashing in session.target.settings.options:
            raise ProviderError(Failure("run", "illegal memory access"))
        outputs = real(session, feeds)
        return first.setdefault("outputs", outputs) if stale in session.target.settings.options else outputs

    monkeypatch.setattr(Session, "run", faulty)
    clock(lambda has: 10.0 / 2 ** len(has & {stale, crashing, sound}))
    # The input hardly moves the output, so a stale replay is within the limit.
    path = saved(
        tmp_path, "g (float[4,32] x) => (float[4,32] y) { p = MatMul(x, w)\n y = Add(p, b) }", b=np.float32(100)
    )
    tuning = api.tune(Request(path, ["cpu"]), max_error=0.05).tuning
    reasons = {each.id: each.reason for each in tuning.rejected}
    assert ids(tuning.steps) == [f"option:{sound}"]
    assert "stays the same" in reasons[f"option:{stale}"] and "illegal memory" in reasons[f"option:{crashing}"]


def test_a_cancel_keeps_the_best_so_far_and_the_time_limit_lists_the_rest(tmp_path, clock, options):
    keys = options("first", "second")
    clock(lambda has: 10.0 / 2 ** len(has & set(keys)))

    class Cancelling(Observer):
        def progress(self, stage, fraction=None):
            if "second" in stage:
                raise KeyboardInterrupt

    request = Request(saved(tmp_path), ["cpu"])
    tuning = tune(request, Cancelling()).tuning
    assert ids(tuning.steps) == [f"option:{keys[0]}"] and tuning.after_ms == 5.0 and not tuning.is_complete
    tuning = api.tune(request, time_limit=1e-3).tuning
    assert not tuning.steps and [each.reason.endswith("--time-limit") for each in tuning.untested] == [True, True]
    assert tuning.text.startswith("No other way to run it was tried")


@pytest.mark.provider("webgpu")
def test_float16_and_capture_give_code_that_is_right_at_other_sizes(tmp_path, clock, gpu, capsys):
    clock(lambda has: (2.0 if "Cast" in has else 4.0) if "enableGraphCapture" in has else 10.0)
    request, output = Request(saved(tmp_path), ["webgpu"]), tmp_path / "out.onnx"
    report = api.tune(request, output, max_error=0.01)
    tuning = report.tuning
    assert ids(tuning.steps) == ["float16", CAPTURE] and 1e-4 < tuning.error < 0.01
    assert (tuning.steps[0].with_ms, tuning.steps[0].without_ms) == (2.0, 4.0)
    assert [(each.median_ms, each.skip) for each in tuning.choices] == [(2.0, []), (4.0, ["float16"]), (10.0, [])]
    assert any("other sizes of `batch`" in each for each in tuning.cautions)
    model = loaded(tuning, output)
    for x in (X[:1], X[1:2], X):
        np.testing.assert_allclose(model({"x": x})[0], np.maximum(x @ WEIGHT, 0), atol=0.02)
    print_report(report)
    assert "5.00× as fast" in " ".join(capsys.readouterr().out.split())


@pytest.mark.provider("webgpu")
def test_a_cheap_fallback_is_cured_for_capture_and_float16_waits_for_a_budget(tmp_path, clock, gpu):
    clock(lambda has: 4.0 if "enableGraphCapture" in has else 10.0)
    path = saved(tmp_path, "g (float[3,32] x) => (float[3,32] y) { p = MatMul(x, w)\n y = Softsign(p) }")
    tuning = api.tune(Request(path, ["webgpu"]), tmp_path / "out.onnx").tuning
    assert [each.changes_model for each in tuning.steps] == [True, False] and tuning.steps[1].id == CAPTURE
    assert [(each.id, "--max-error" in each.reason) for each in tuning.untested] == [("float16", True)]


@pytest.mark.provider("webgpu")
def test_pins_that_let_the_graph_be_captured_are_only_offered(tmp_path, clock, gpu):
    clock(lambda has: 4.0 if "enableGraphCapture" in has and "Shape" not in has else 10.0)
    text = """g (float[batch,32] x) => (float[batch,32] y) {
        p = MatMul(x, w)\n s = Shape(x)\n z = ConstantOfShape(s)\n y = Add(p, z) }"""
    tuning = api.tune(Request(saved(tmp_path, text), ["webgpu"]), tmp_path / "out.onnx").tuning
    assert not tuning.steps and not (tmp_path / "out.onnx").exists()
    assert [(each.pin, "is a guess" in each.caution) for each in tuning.offers] == [({"batch": 1}, True)]
    assert "4 ms instead of 10 ms" in tuning.offers[0].steps[0].effect


@pytest.mark.provider("webgpu")
def test_an_input_that_decides_a_size_is_named_beside_a_captured_graph(tmp_path, clock, gpu):
    clock(lambda has: 4.0 if "enableGraphCapture" in has else 10.0)
    text = "g (float[3,32] x, int64[1] k) => (float[3,n] y) { p = MatMul(x, w)\n y, i = TopK(p, k) }"
    tuning = api.tune(Request(saved(tmp_path, text), ["webgpu"])).tuning
    assert ids(tuning.steps) == [CAPTURE] and "At other values of `k` the Python" in tuning.cautions[0]
    (tmp_path / "data").mkdir()
    for k in (2, 3):
        np.savez(tmp_path / "data" / f"{k}.npz", x=X, k=np.int64([k]))
    tuning = api.tune(Request(tmp_path / "m.onnx", ["webgpu"]), data=tmp_path / "data").tuning
    assert not tuning.steps and "does not read `k`" in tuning.untested[0].reason


def test_a_random_model_is_held_to_its_own_outputs(tmp_path, clock, options):
    (key,) = options("faster")
    clock(lambda has: 5.0 if key in has else 10.0)
    text = "g (float[3,32] x) => (float[3,32] y) { p = MatMul(x, w)\n r = RandomNormalLike(p)\n y = Add(p, r) }"
    tuning = api.tune(Request(saved(tmp_path, text), ["cpu"])).tuning
    assert ids(tuning.steps) == [f"option:{key}"] and tuning.error == 0 and "random numbers" in tuning.cautions[0]


def test_attention_is_fused_only_where_a_model_may_be_written(tmp_path, clock, options):
    options()
    clock(lambda has: 10.0 if "Softmax" in has else 5.0)
    text = """g (float[1,3,32] x) => (float[1,3,32] y) {
        q = MatMul(x, w)\n k = Transpose<perm=[0,2,1]>(x)\n s = MatMul(q, k)\n p = Softmax(s)\n y = MatMul(p, x) }"""
    path, output = saved(tmp_path, text), tmp_path / "out.onnx"
    (tmp_path / "data").mkdir()
    for number in range(4):
        np.save(tmp_path / "data" / f"{number}.npy", X[None] + number / 4)
    tuning = api.tune(Request(path, ["cpu"]), output, data=tmp_path / "data").tuning
    assert ids(tuning.steps) == ["fuse-attention"] and tuning.samples == 4
    feeds = {"x": X[None]}
    np.testing.assert_allclose(loaded(tuning, output)(feeds)[0], run(onnx.load(path), feeds)[0], atol=1e-4)
    tuning = api.tune(Request(path, ["cpu"])).tuning
    assert not tuning.steps and [(each.id, "needs -o" in each.reason) for each in tuning.untested] == [
        ("fuse-attention", True)
    ]


def test_a_prediction_lists_the_rest_and_claims_no_time(tmp_path):
    done = run_cli(
        "tune", case("dynamic_batch"), "-p", "dml-predicted", "--dim", "batch=1", "-o", tmp_path / "out.onnx", "--json"
    )
    tuning = json.loads(done.stdout)["tuning"]
    assert done.returncode == 0 and [each["id"] for each in tuning["steps"]] == ["pin-dimensions"]
    assert tuning["before_ms"] is tuning["after_ms"] is None and "no run is claimed to be faster" in tuning["text"]
    assert {"float16", "option:ep.dml.enable_graph_capture"} <= {each["id"] for each in tuning["untested"]}
    assert "DmlExecutionProvider" in tuning["code"]["csharp"] and (tmp_path / "out.onnx").exists()


def test_the_code_is_shown_even_if_no_step_was_kept(tmp_path):
    done = run_cli("tune", saved(tmp_path), "-p", "dml-predicted", "--dim", "batch=2", "--code", "csharp")
    assert done.returncode == 1 and 'AddFreeDimensionOverrideByName("batch", 2)' in done.stdout


@pytest.mark.provider("qnn")
def test_the_compiled_model_is_saved_and_its_code_is_right(tmp_path, monkeypatch):
    monkeypatch.setattr("onnxscope.workflows.tuning.precompiling._WORTH_IT", np.inf)
    output = tmp_path / "out.onnx"
    tuning = api.tune(Request(saved(tmp_path), ["qnn"], {"batch": 3}), output).tuning
    assert ids(tuning.steps) == ["pin-dimensions", "compile"] and tuning.cached_load_ms and tuning.after_ms is None
    assert "EPContext" in {node.op_type for node in onnx.load(output).graph.node}
    assert "option:htp_performance_mode" in ids(tuning.untested)
    np.testing.assert_allclose(loaded(tuning, output)({"x": X})[0], np.maximum(X @ WEIGHT, 0), atol=0.02)


@pytest.mark.parametrize(
    ("providers", "choices", "message"),
    [
        (["cpu", "webgpu"], {}, "one provider"),
        (["cpu"], {"max_error": float("nan")}, "--max-error"),
        (["cpu"], {"seconds": 0}, "--time-limit"),
        (["cpu"], {"language": "rust"}, "--code is one of"),
        (["cpu"], {"skip": ["halve"]}, "no step called halve. Choose from"),
        (["cpu"], {"skip": ["option:thread"]}, "no step called option:thread. Did you mean option:threads?"),
        (["cpu"], {"skip": ["option:threads=1"]}, "Did you mean option:threads?"),
        (["cpu"], {"skip": ["option:zzz"]}, "Choose from .*option:enable_cuda_graph"),
        (["cpu"], {"skip": ["prefer_nhwc"]}, "Did you mean option:prefer_nhwc?"),
        (["cpu"], {"skip": ["function-body:selu"]}, "Did you mean function-body:Selu?"),
        (["cpu"], {"skip": ["float16:Softmax"]}, "Did you mean float16?"),
        (["cpu"], {"skip": ["disable:ConstantFoldng"]}, "Did you mean disable:ConstantFolding"),
        (["cpu"], {"skip": ["config:provder"]}, "Did you mean config:provider?"),
    ],
)
def test_bad_requests_are_refused_before_any_work(providers, choices, message):
    with pytest.raises(InputError, match=message):
        tune(Request(case("dynamic_batch"), providers), choices=TuneChoices(**choices))


def test_the_steps_of_any_provider_may_be_skipped_and_an_error_of_0_means_exact(tmp_path):
    skip = ["option:load_config", "option:io_binding", "keep-on-cpu:MatMulNBits", "disable:NewPass", "level:basic"]
    tuning = api.tune(Request(saved(tmp_path), ["dml-predicted"]), max_error=0, skip=skip).tuning
    assert tuning.max_error is None


def test_an_error_that_looks_like_a_percentage_is_pointed_out(tmp_path, caplog):
    assert api.tune(Request(saved(tmp_path), ["dml-predicted"]), max_error=5).tuning.max_error == 5
    assert "allows an error of 500%. For 5%, write 0.05." in caplog.text


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize(("call_ms", "wait_ms", "first"), [(5.0, 0.1, CAPTURE), (1.0, 5.0, "float16")])
def test_the_move_that_eases_what_limits_the_run_comes_first(
    tmp_path, clock, gpu, monkeypatch, call_ms, wait_ms, first
):
    phases = {"staged": [[0.1, call_ms, wait_ms, 0.1]], "drain": [[0.0]]}
    monkeypatch.setattr(Session, "time", lambda *_: SimpleNamespace(samples=phases))
    clock(lambda has: 10.0)
    choices = TuneChoices(max_error=0.01)
    assert (
        tune(Request(saved(tmp_path), ["webgpu"]), None, tmp_path / "out.onnx", choices).tuning.rejected[0].id == first
    )


def test_a_wide_gain_that_noise_hides_is_timed_again_for_longer(tmp_path, options, monkeypatch):
    (key,) = options("fast")

    def latencies(rivals, seconds):
        times = (8.0 if key in each.target.settings.options else 10.0 for each, _ in rivals)
        return [latency_of([time - 3, time, time + 3] if seconds < 1 else [time] * 9) for time in times]

    monkeypatch.setattr("onnxscope.workflows.tuning.bench.measure_latencies", latencies)
    assert ids(api.tune(Request(saved(tmp_path), ["cpu"])).tuning.steps) == [f"option:{key}"]


def test_a_gain_that_two_steps_make_together_is_not_claimed_by_each(tmp_path, clock, options, capsys):
    left, right = options("left", "right")
    clock(lambda has: 5.0 if {left, right} <= has else 10.0)
    print_report(api.tune(Request(saved(tmp_path), ["cpu"])))
    assert f"5 ms with it and `option:{right}`, and 10 ms without." in capsys.readouterr().out


def test_what_the_generated_python_cannot_import_is_the_same_there():
    assert (capture._PINNED_FROM_BYTES, capture._MOST_SIZES) == (Buffers.PINNED_FROM_BYTES, BoundModel.MOST_SIZES)
    assert session_code._COPYING_KERNEL.model == Copier.MODEL
