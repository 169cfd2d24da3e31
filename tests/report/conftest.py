import onnx
import pytest
from onnxscope.workflows.comparing import compare
from onnxscope.workflows.request import Request
from support import HOSTILE_NAMES, write_model


@pytest.fixture(scope="session")
def hostile_report(tmp_path_factory):
    """A real comparison, of a model whose names would act in any format that forgot to escape them."""
    path = write_model(
        tmp_path_factory.mktemp("private folder") / "model.onnx",
        """g (float[4, 2] x) => (float[4, 2] y) <float[2] w = {0.7654321, 0.1234567}> {
            a = Mul(x, w)
            b = Shrink(a)
            c = Tanh(b)
            d = Softsign(c)
            y = Sigmoid(d)
        }""",
    )
    model = onnx.load(path)
    for node, name in zip(model.graph.node, HOSTILE_NAMES, strict=True):
        node.name = name
    onnx.helper.set_model_props(model, {"source": str(path)})
    onnx.save(model, path)
    return compare(Request(path, ["cpu", "cpu,session.disable_prepacking=1"]), seconds=0.05)
