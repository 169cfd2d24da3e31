import math
from itertools import combinations

import pytest
from graphs import Sketch, node_named, placement, transformer
from onnxscope.compiler.results import Cause, Crossing
from onnxscope.diagram.drawing import Rect, Stroke, Text, draw_graph
from onnxscope.diagram.layout.folding import Folding
from onnxscope.diagram.layout.outline import Outline
from onnxscope.diagram.layout.scene import lay_out
from onnxscope.diagram.painting.colouring import Colouring, Heat, Overlay, error_heat
from onnxscope.diagram.palette import DARK, LIGHT, PATH_TITLES, luminance
from onnxscope.report.node_search import find_nodes


def texts(drawing):
    return [shape.text for shape in drawing.shapes if isinstance(shape, Text)]


def contrast(first, second):
    darker, lighter = sorted((luminance(first), luminance(second)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("palette", [LIGHT, DARK])
@pytest.mark.parametrize("device", ["cpu", "gpu", "npu"])
def test_paths_are_legible_and_differ_without_hue(palette, device):
    swatches = [palette.swatch(device, path) for path in PATH_TITLES]
    assert all(contrast(swatch.text, swatch.fill) >= 4.3 for swatch in swatches)
    for a, b in combinations(swatches, 2):
        assert contrast(a.fill, b.fill) > 2 or (a.line, a.width, bool(a.hatch)) != (b.line, b.width, bool(b.hatch))


def test_a_drawing_has_boxes_shapes_and_the_bytes_that_cross():
    sketch = Sketch("x")
    graph = sketch.graph(sketch.op("", "Selu", sketch.op("", "Conv", "x", sketch.weight(4, 4, 3, 3))))
    drawing = draw_graph(graph, placement(graph, {"n1"}), [Crossing("t0", "n0", ["n1"], "cpu", 2048, times=3)])
    assert {"Conv", "‹4×4×3×3›", "Selu", "1×8", "2.05 kB × 3"} <= set(texts(drawing))
    fills = {shape.nodes[0]: shape.swatch for shape in drawing.shapes if isinstance(shape, Rect) and shape.nodes}
    assert fills == {"n0": LIGHT.swatch("gpu", "fast"), "n1": LIGHT.swatch("cpu", "fallback")}
    assert any(isinstance(shape, Stroke) and shape.colour == LIGHT.device("cpu") for shape in drawing.shapes)
    assert [text for _, text in drawing.legend] == ["GPU  1", "CPU, fallback  1"]


@pytest.mark.parametrize(("size", "tag"), [((10, 10), "1 fallback"), ((2000, 3000), "Softmax")])
def test_one_fallback_among_many_layers_shows_at_any_size(size, tag):
    graph = transformer(40)
    fallen = node_named(graph, "/layer.17/attention/Softmax")
    drawing = draw_graph(graph, placement(graph, {fallen}), size=size)
    (box,) = [shape for shape in drawing.shapes if isinstance(shape, Rect) and fallen in shape.nodes]
    assert LIGHT.device("cpu") in (box.swatch.fill, box.swatch.outline)
    assert tag in texts(drawing)


def test_a_cycle_is_tagged_at_both_ends():
    sketch = Sketch("x")
    graph = sketch.graph(sketch.op("", "Relu", sketch.op("", "Add", "x", "t1")))
    assert sum(text.startswith("cycle 1") for text in texts(draw_graph(graph))) == 2


def test_a_folded_group_sums_time_and_takes_the_worst_error():
    graph = transformer(7)
    outline = Outline(graph)
    layers = next(item for item in outline.root.children if item.kind == "repeat")
    errors = Heat({"n0": 1e-3, "n1": 0.5, "n2": math.nan}, "error", combine="max", log=True)
    colouring = Colouring(lay_out(outline, Folding()), Overlay(times={"n0": 1.0, "n1": 1.0, "n60": 2.0}, heat=errors))
    assert colouring.time_share(layers) == 0.75
    assert colouring.warmth(colouring.heat(layers)) == 1
    assert colouring.heat(outline.item_of["n3"]) is None
    rounding = Colouring(lay_out(outline, Folding()), Overlay(heat=error_heat({"n0": 1e-7, "n60": 5e-7}, "error")))
    assert rounding.warmth(5e-7) < 0.2


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("softmax LAYER.1/", ["n15"]),
        ("op:neg", ["n0"]),
        ("tensor:mask", ["n0"]),
        ("type:int64", ["n8", "n9"]),
        ("cause:rank", ["n5"]),
        ("five axes", ["n5"]),
        ("on:cpu", ["n5"]),
        ("name:neg", []),
        ("op:", []),
    ],
)
def test_search(query, expected):
    graph = transformer(2)
    graph.tensors["t8"].dtype = "int64"
    matches = find_nodes(graph, query, placement(graph, {"n5"}), [Cause("c0", "rank", "It has five axes.")])
    assert [match.node for match in matches] == expected
