"""Building small models, and running working copies on plain ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxscope.model.cutting import expose
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.model.skeleton import open_skeleton
from support import parse_model


def parse(text, opset=18, **weights):
    """A graph in ONNX's text form. Each of `weights` is an array, or the shape of a random one."""
    proto = parse_model(text, opset, domains={"com.microsoft": 1, "ai.onnx.ml": 3, "local": 1})
    random = np.random.default_rng(0)
    for name, value in weights.items():
        array = random.standard_normal(value, np.float32) if isinstance(value, tuple) else value
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return proto


def saved(folder, proto, name="model.onnx"):
    (folder / name).write_bytes(proto.SerializeToString())
    return folder / name


def opened(folder, text, opset=18, **weights):
    return read_model(saved(folder, parse(text, opset, **weights)))


def sized(folder, text, opset=18, **weights):
    return with_dimensions(opened(folder, text, opset, **weights), {})


def run(proto, feeds, weights_dir=None):
    """Outputs by name. `proto` may be a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if weights_dir:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_dir))
    source = proto.SerializeToString() if isinstance(proto, onnx.ModelProto) else str(proto)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True))


def tensor(model, name):
    return next(each for each in model.graph.tensors.values() if each.name == name)


def by_name(model, values):
    return {model.graph.tensors[tensor_id].name: value for tensor_id, value in values.items()}


def sizes(model):
    return {dimension.name: dimension.value for dimension in model.info.dimensions}


def assert_runs_as_inferred(model, supplied=None, complete=True):
    """Runs on generated inputs, and holds every tensor's inferred type and shape against the real one."""
    feeds = make_inputs(model, supplied or {}, 0)
    computed = [name for name, each in model.graph.tensors.items() if each.role == "value"]
    for name, value in run(expose(model.proto, computed), feeds, model.weights_dir).items():
        inferred = model.graph.tensors[name]
        if isinstance(value, np.ndarray):
            assert inferred.dtype == str(value.dtype).replace("object", "string"), inferred
            assert inferred.run_shape == list(value.shape) or (not complete and inferred.run_shape is None), inferred
    return by_name(model, feeds)


def read_skeleton(path):
    skeleton = open_skeleton(path)
    assert not skeleton.problems
    return skeleton.proto, skeleton.weights_dir
