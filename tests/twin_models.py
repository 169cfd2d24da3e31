"""Pairs of small models, for holding one against the other."""

import numpy as np
import onnx
from support import parse_model


def saved(path, graph_text):
    onnx.save(parse_model(f"g {graph_text}", ir_version=9), path)
    return path


def detectors(folder):
    """A float detector's head, and one whose scores are quantized on the scale of its pixel boxes."""
    box, score = (", ".join(map(str, np.random.default_rng(size).normal(0, 0.4, size).round(3))) for size in (32, 24))
    head = f"""(float[1, 8, 50] x) => (float[1, 7, 50] y)
        <float[4, 8, 1] wb = {{{box}}}, float[3, 8, 1] ws = {{{score}}}, float side = {{640}},
         float step = {{2.51}}, uint8 zero = {{0}}> {{
        [box_conv] b = Conv(x, wb) [box_unit] u = Sigmoid(b) [box_pixels] boxes = Mul(u, side)
        [score_conv] s = Conv(x, ws) [score_unit] scores = Sigmoid(s)"""
    quantized = """[join] j = Concat<axis=1>(boxes, scores)
        [quantize_all] q = QuantizeLinear(j, step, zero) [dequantize_all] y = DequantizeLinear(q, step, zero) }"""
    return (
        saved(folder / "float.onnx", f"{head} [join] y = Concat<axis=1>(boxes, scores) }}"),
        saved(folder / "quantized.onnx", f"{head} {quantized}"),
    )
