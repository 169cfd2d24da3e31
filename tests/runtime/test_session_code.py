import subprocess
import sys

import onnx
import pytest
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.runtime.results import SessionSettings
from onnxscope.runtime.session_code import describe_session, session_code
from onnxscope.runtime.targets import resolve_target
from support import write_model

ODD = "a'\"\\\nraise SystemExit(9) # é"
REPORT = """
print(ascii(session.get_inputs()[0].shape))
parts = session.get_provider_graph_assignment_info()
print(sorted((node.op_type, part.ep_name[:3]) for part in parts for node in part.get_nodes()))
"""


def output_of(tmp_path, provider, **settings):
    path = write_model(
        tmp_path / "m.onnx", "g (float[n] x) => (float[n] y) { a = Identity(x)\n b = Exp(a)\n y = Abs(b) }"
    )
    proto = onnx.load(path)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = ODD
    proto.graph.node[1].name = ODD.replace("\n", " ")
    onnx.save(proto, path)
    model = with_dimensions(read_model(path), {ODD: 3})
    chosen = SessionSettings(options={"session.record_ep_graph_assignment_info": "1"}, **settings)
    code = session_code(describe_session(resolve_target(provider, chosen), model.info, model.graph), str(path))
    done = subprocess.run([sys.executable, "-c", code + REPORT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-2:]


def test_the_code_pins_and_switches_off_whatever_the_names(tmp_path):
    shape, nodes = output_of(tmp_path, "cpu", level="basic", disabled_passes=["EliminateIdentity"])
    assert shape == "[3]" and "Identity" in nodes


@pytest.mark.provider("webgpu")
def test_the_code_forces_nodes_by_the_names_in_the_file(tmp_path):
    assert output_of(tmp_path, "webgpu", force_cpu=["n1"])[1] == "[('Abs', 'Web'), ('Exp', 'CPU')]"


@pytest.mark.provider("qnn")
def test_the_code_registers_a_plugin(tmp_path):
    assert "QNN" in output_of(tmp_path, "qnn")[1]
