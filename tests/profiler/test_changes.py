from onnx import parser
from onnxscope.compiler.results import PlacedNode
from onnxscope.model.reader import describe
from onnxscope.profiler.comparison.changes import find_differences, summarise


def graph(body, size="N"):
    header = f'<ir_version: 8, opset_import: ["": 17]> g (float[{size}] x) => (float[N] y)'
    return describe(parser.parse_model(f"{header} {{ {body} }}"))


def placed(model, **devices):
    chosen = ((node, devices.get(node.op_type, "npu")) for node in model.nodes)
    return [
        PlacedNode(node.id, node.name, node.op_type, "main", device, "fast" if device == "npu" else "fallback")
        for node, device in chosen
    ]


BEFORE = graph("a = LeakyRelu<alpha=0.5>(x) b = Softsign(a) c = Abs(b) y = Add(c, a)")


def test_each_kind_of_change_is_told_once():
    after = graph("a = LeakyRelu<alpha=0.25>(x) c = Abs(a) d = Add(c, a) y = Mul(d, d)", size=4)
    placements = placed(BEFORE, Softsign="cpu", Abs="cpu"), placed(after)
    found = find_differences(BEFORE, after, *placements)
    assert {(each.kind, each.op_type): each.text for each in found} == {
        ("interface", "Input"): "float32 [N] → float32 [4]",
        ("moved", "Abs"): "CPU → NPU",
        ("added", "Mul"): "Runs on the NPU",
        ("removed", "Softsign"): "Ran on the CPU",
        ("changed", "LeakyRelu"): "alpha: 0.5 → 0.25",
        ("changed", "Abs"): "reads a, not b",
    }
    assert summarise(found, *placements, knows_weights=True) == (
        "1 node added, 1 removed, 2 changed, 1 moved to another device and 1 input or output changed. "
        "Nodes that fall back: 2 → 0."
    )


def test_other_names_are_no_change():
    after = graph("p = LeakyRelu<alpha=0.5>(x) q = Softsign(p) r = Abs(q) y = Add(r, p)")
    assert find_differences(BEFORE, after) == []
