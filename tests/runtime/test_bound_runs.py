"""Graph capture and I/O binding, in a worker. The classic fault is a replay that gives an earlier call's outputs."""

from contextlib import contextmanager

import numpy as np
import onnx
import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.runtime.results import ProviderError, SessionSettings
from onnxscope.runtime.session import Session, time_in_turns
from onnxscope.runtime.targets import resolve_target

TWO_WAYS = "g (float[n,4] x, float[n,4] k) => (float[n,4] y, float[n,4] z) { a = Exp(x)\n y = Add(a, k)\n z = Neg(a) }"
FINDING = "g (float[4] x) => (int64[1,n] y) { y = NonZero(x) }"


def model_of(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}')


def feeds_of(rows, seed):
    return dict(zip("xk", np.random.default_rng(seed).random((2, rows, 4), np.float32), strict=True))


@contextmanager
def session_on(spec, text=TWO_WAYS):
    target = resolve_target(spec)
    with target.start_worker() as worker:
        yield Session(worker, target, model_of(text))


def assert_right_on_changing_inputs(session, sizes):
    with session:
        for seed, rows in enumerate(sizes):
            feeds = feeds_of(rows, seed)
            outputs = session.run(feeds)
            np.testing.assert_allclose(outputs["y"], np.exp(feeds["x"]) + feeds["k"], 1e-5)
            np.testing.assert_allclose(outputs["z"], -np.exp(feeds["x"]), 1e-5)


@pytest.mark.provider("webgpu")
def test_a_captured_graph_follows_its_inputs_and_is_timed_beside_a_plain_rival():
    with session_on("webgpu,enableGraphCapture=1") as session:
        assert_right_on_changing_inputs(session, [2, 2, 3, 2, 3, 1, 4, 5, 2, 2])
        rivals = [session.with_settings(SessionSettings(each)) for each in ({}, {"io_binding": "1"})]
        assert_right_on_changing_inputs(rivals[1], [2, 2, 3, 2])
        turns = time_in_turns([(each, feeds_of(2, 0)) for each in (session, *rivals)], 0.02)
        assert len(turns.samples) == 3 and all(turns.samples)
        stages = session.time(feeds_of(2, 0), 0.02)
        assert not stages.binding_error and {len(each) for each in stages.samples["staged"]} == {4}
        assert session.profile(feeds_of(2, 0), 3, 5).file.path.read_text().count('"op_name" : "Exp"') == 3


@pytest.mark.rig
def test_directml_replays_on_new_inputs_and_refuses_a_size_that_depends_on_the_data():
    with session_on(f"{rig.dml()},ep.dml.enable_graph_capture=1") as session:
        assert_right_on_changing_inputs(session, [2, 2, 3, 2])
        with pytest.raises(ProviderError, match="cannot be captured"):
            session.with_model(model_of(FINDING)).run({"x": np.ones(4, np.float32)})


def test_what_cannot_be_bound_is_refused_in_plain_words():
    with session_on("cpu,io_binding=1") as session:
        assert_right_on_changing_inputs(session, [2, 2, 3, 2])
        with session.with_model(model_of(FINDING)) as finding:
            assert finding.run({"x": np.ones(4, np.float32)})["y"].size == 4
            with pytest.raises(ProviderError, match="size depends on the data"):
                finding.run({"x": np.arange(4, dtype=np.float32)})
        for output, node in (("string[4] y", "Cast<to=8>"), ("seq(float[4]) y", "SequenceConstruct")):
            with pytest.raises(ProviderError, match="only tensors of numbers can be bound"):
                session.with_model(model_of(f"g (float[4] x) => ({output}) {{ y = {node}(x) }}")).run({})


def test_the_settings_alone_say_how_a_model_is_run():
    def way(spec):
        session = resolve_target(spec).session_spec()
        assert "io_binding" not in session.options
        return session.bound_io and (session.bound_io.captures, session.bound_io.pinned)

    assert way("cuda") is way("cuda,enable_cuda_graph=0") is None
    assert way("cuda,enable_cuda_graph=1,io_binding=pinned") == (True, True)
    assert way("tensorrt,trt_cuda_graph_enable=True") == way("dml,ep.dml.enable_graph_capture=true") == (True, False)
    assert way("webgpu,ep.webgpuexecutionprovider.enableGraphCapture=1") == (True, False)
    with pytest.raises(InputError, match="io_binding is one of 0, 1, not 'pinned'"):
        way("webgpu,io_binding=pinned")
