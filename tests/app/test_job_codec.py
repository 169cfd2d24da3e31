import math
from dataclasses import dataclass, replace
from typing import Any

from onnxscope.app.jobs.codec import Decoder, Encoder, digests
from onnxscope.compiler.results import Cause, PlacedNode
from onnxscope.model.graph import Graph, ModelInfo, Node, Tensor
from onnxscope.report.document import Report, Run


def chain(count):
    attributes = {"alpha": math.inf, "axes": [1], "beta": 1.0, "mode": "a\nb"}
    nodes = [Node(f"n{i}", f"name {i}", "Relu", [f"t{i}"], [f"t{i + 1}"], attributes=attributes) for i in range(count)]
    tensors = {f"t{i}": Tensor(f"t{i}", f"名前 {i}", shape=[1, "N", None]) for i in range(count + 1)}
    run = Run(provider="cpu", nodes=[PlacedNode(node.id, node.name, node.op_type, "main") for node in nodes])
    return Report(model=ModelInfo("m.onnx"), graph=Graph(nodes, tensors, ["t0"], [f"t{count}"]), runs=[run])


def test_a_large_report_arrives_whole_in_short_lines():
    report = chain(5000)
    report.runs[0].causes = [Cause("c0", "dtype", "text", downstream=[f"n{i}" for i in range(50_000)])]
    report.runs[0].attachments = {"small": "", 'a "long"\none': "x" * 900_000 + "名前"}
    lines = list(Encoder().lines(report, Report))
    assert max(map(len, lines)) <= 200_003
    assert not any(b"\n" in line or line.startswith(b"!") for line in lines)
    assert Decoder().decode(lines, Report) == report


def test_only_changes_are_sent_and_the_rest_stays_the_same_object():
    report, encoder, decoder = chain(3000), Encoder(), Decoder()
    first = decoder.decode(encoder.lines(report, Report), Report)
    report.runs[0].log = "a line"
    lines = list(encoder.lines(report, Report))
    second = decoder.decode(lines, Report)
    assert sum(map(len, lines)) < 5000
    assert (first.runs[0].log, second.runs[0].log) == ("", "a line")
    assert second.graph is first.graph
    assert second.runs[0].nodes is first.runs[0].nodes


def test_a_later_job_reuses_what_the_window_has():
    decoder = Decoder()
    first = decoder.decode(Encoder().lines(chain(1200), Report), Report)
    changed = chain(1200)
    changed.graph.tensors["t7"] = replace(changed.graph.tensors["t7"], run_shape=[1, 2, 3])
    second = Decoder(decoder.pieces).decode(Encoder(digests(decoder.pieces)).lines(changed, Report), Report)
    assert second == changed
    assert second.graph.nodes is first.graph.nodes
    assert first.graph.tensors["t7"].run_shape is None


def test_a_value_may_change_its_form_between_messages():
    @dataclass
    class Holder:
        items: list[int] | None

    encoder, decoder = Encoder(), Decoder()
    for items in (None, [], [1], list(range(900)), [1], [], None, None):
        assert decoder.decode(encoder.lines(Holder(items), Holder), Holder) == Holder(items)


def test_a_result_of_undeclared_type_takes_the_type_that_the_window_expects():
    assert Decoder().decode(Encoder().lines([Tensor("t0", "x")], Any), list[Tensor]) == [Tensor("t0", "x")]


def test_a_field_that_a_later_version_wrote_is_passed_over():
    @dataclass
    class Earlier:
        name: str = ""
        size: int = 0

    @dataclass
    class Later:
        name: str
        others: dict[str, list[str]]
        inner: Earlier
        size: int

    lines = Encoder().lines(Later("a", {"long": ["x" * 300_000], "short": []}, Earlier(), 3), Later)
    assert Decoder().decode(lines, Earlier) == Earlier("a", 3)
