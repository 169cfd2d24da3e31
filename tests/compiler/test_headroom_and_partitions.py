import itertools
import random

import pytest
from onnxscope.compiler.findings.headroom import fusion_headroom
from onnxscope.compiler.findings.islands import Transfer, cheapest_assignment, weigh_partitions
from onnxscope.compiler.findings.partition_graph import partition_graph
from onnxscope.compiler.passes.history import History
from onnxscope.compiler.results import Partition, PlacedNode
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.runtime.results import SessionSettings
from onnxscope.workflows.api import inspect
from onnxscope.workflows.passes import passes
from onnxscope.workflows.request import Request
from support import case, write_model


def placed_graph(tmp_path, text, on_cpu=()):
    graph = with_dimensions(read_model(write_model(tmp_path / "m.onnx", text)), {}).graph
    devices = {node.id: "cpu" if node.op_type in on_cpu else "gpu" for node in graph.nodes}
    return graph, {n.id: PlacedNode(n.id, n.name, n.op_type, n.graph, devices[n.id], "fast") for n in graph.nodes}


def test_chains_save_each_tensor_that_has_one_reader(tmp_path):
    text = """g (float[10, 10] x) => (float[10, 1] y) {
        a = MatMul(x, x)
        b = Relu(a)
        c = Exp(b)
        d = Add(b, c)
        y = ReduceMax <axes = [1]> (d) }"""
    graph, placed = placed_graph(tmp_path, text)
    headroom = fusion_headroom(graph, History(graph).last, placed)
    assert [(chain.op_types, chain.bytes_saved) for chain in headroom.chains] == [
        (["Exp", "Add", "ReduceMax"], 1600),
        (["MatMul", "Relu"], 800),
    ]
    assert (headroom.unfused_bytes, headroom.fused_bytes, headroom.chained_bytes) == (4040, 4040, 1640)
    graph, placed = placed_graph(tmp_path, text, on_cpu=["Relu", "Add"])
    assert not fusion_headroom(graph, History(graph).last, placed).chains


ISLANDS = """g (float[512, 512] x) => (float[512, 512] y) {
    a = MatMul(x, x)
    b = Softsign(a)
    c = Relu(b)
    y = Softsign(c) }"""


def test_an_island_that_costs_more_than_it_saves_is_flagged(tmp_path):
    quality = weigh_partitions(*placed_graph(tmp_path, ISLANDS, on_cpu=["Softsign"]))
    [island] = quality.islands
    assert island.nodes == ["n2"]
    assert quality.current_ms - quality.best_ms == pytest.approx(island.copies_ms - island.compute_saved_ms)


def test_measured_times_replace_estimates(tmp_path):
    quality = weigh_partitions(*placed_graph(tmp_path, ISLANDS, on_cpu=["Softsign"]), {"n0": 50.0})
    assert [island.nodes for island in quality.islands] == [["n0"], ["n2"]] and quality.measured_nodes == 1


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_is_as_cheap_as_the_best_of_all_assignments(seed):
    chance, nodes = random.Random(seed), [f"n{index}" for index in range(7)]
    on_device = {node: chance.uniform(0, 1) for node in nodes}
    on_cpu = {node: chance.uniform(0, 3) for node in nodes}
    transfers = [
        Transfer(set(chance.sample([*nodes, "cpu"], chance.randint(2, 4))), chance.uniform(0, 2)) for _ in nodes
    ]

    def cost(kept):
        copies = sum(each.ms for each in transfers if each.ends & kept and each.ends - kept)
        return copies + sum((on_device if node in kept else on_cpu)[node] for node in nodes)

    subsets = (set(each) for size in range(8) for each in itertools.combinations(nodes, size))
    assert cost(cheapest_assignment(on_device, on_cpu, transfers)) == pytest.approx(min(map(cost, subsets)), abs=1e-4)


@pytest.mark.provider("webgpu")
def test_the_cheaper_assignment_can_be_measured_and_drawn():
    report = passes(Request(case("ping_pong"), ["webgpu"]), measure=True)
    run = report.runs[0]
    quality = run.pass_analysis.partition_quality
    assert quality.measured_current_ms > 0 and quality.measured_best_ms > 0
    assert any(each.code == "costly-island" and "Measured" in each.text for each in run.findings)
    overview = partition_graph(report.graph, run.partitions, run.crossings, run.nodes)
    assert [node.device for node in overview.nodes] == ["gpu", "cpu"] * 4 + ["gpu"]
    assert sum(each.bytes for each in overview.crossings) == run.summary.crossing_bytes


EMBEDDED = """g (float[4, 8] x, float[4, 8] mask) => (float[4, 8] y) {
    early = Tanh(x)
    left = Neg(mask)
    joined = Add(early, left)
    y = Sigmoid(joined) }"""


@pytest.mark.provider("webgpu")
def test_work_that_the_cpu_does_not_wait_for_is_no_partition_and_a_box_counts_its_island(tmp_path):
    model = write_model(tmp_path / "m.onnx", EMBEDDED)
    report = inspect(Request(model, ["webgpu"], settings=SessionSettings(force_cpu=["n1"])))
    run = report.runs[0]
    assert {each.device: each.nodes for each in run.partitions} == {"gpu": ["n0", "n2", "n3"], "cpu": ["n1"]}
    assert run.summary.device_partitions == 1

    overview = partition_graph(report.graph, run.partitions, run.crossings, run.nodes, {"n2"})
    assert ("GPU: 3 nodes", "1 better on the CPU") in [(node.op_type, node.name) for node in overview.graph.nodes]
    assert all(node.inputs and node.outputs for node in overview.graph.nodes)
    assert sorted(overview.graph.tensors[each].name for each in overview.graph.inputs) == ["mask", "x"]


def test_a_partition_that_only_makes_a_shape_leads_to_its_reader(tmp_path):
    text = """g (float[n, 8] x) => (float[?, ?] y) {
        a = Tanh(x)
        b = Neg(a)
        shape = Shape(b)
        y = Reshape(a, shape) }"""
    graph = with_dimensions(read_model(write_model(tmp_path / "m.onnx", text)), {}).graph
    parts = [Partition("p0", "gpu", ["n0"]), Partition("p1", "cpu", ["n1", "n2"]), Partition("p2", "gpu", ["n3"])]
    placed = [PlacedNode(node, node, "", "main", each.device, "fast") for each in parts for node in each.nodes]
    drawn = partition_graph(graph, parts, [], placed).graph
    assert drawn.node["p1"].outputs == ["p1 to p2"]


@pytest.mark.provider("webgpu")
@pytest.mark.parametrize("readers", ["e = Abs(c) d = Neg(a) f = Exp(d)", "d = Neg(a) f = Exp(d) e = Abs(c)"])
def test_a_reader_of_a_merged_node_is_in_its_partition_whichever_twin_is_kept(tmp_path, readers):
    text = f"g (float[4] x) => (float[4] y) {{ a = Softsign(x) c = Neg(a) {readers} y = Sub(f, e) }}"
    (run,) = inspect(Request(write_model(tmp_path / "m.onnx", text), ["webgpu"])).runs
    assert run.summary.removed_nodes == 1
    assert [each.device for each in run.partitions] == ["cpu", "gpu"]
