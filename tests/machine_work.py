"""What the tests of other machines share."""

import numpy as np
import onnx
from onnxscope.workflows.request import Observer
from support import write_model


def heavy_model(path, seed=0, side=1200):
    """ONNX Runtime folds the Transpose, so the graph that it saves has weights of its own."""
    text = f"g (float[1,{side}] x) => (float[1,{side}] y) {{ t = Transpose(w) y = MatMul(x, t) }}"
    model = onnx.load(write_model(path, text))
    weights = np.random.default_rng(seed).random((side, side), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    return path


class Stages(Observer):
    def __init__(self):
        self.seen = []

    def progress(self, stage, fraction=None):
        self.seen.append(stage)
