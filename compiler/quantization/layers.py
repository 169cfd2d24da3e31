"""Which nodes of a float model can be quantized, and which tensors are rounded together."""

from collections.abc import Iterator
from functools import cached_property

from ...model.graph import MAIN_GRAPH, Graph, Node
from ...model.operators import ELEMENTWISE_OPS, FLOAT_PRODUCTS, SELECTING_OPS, SHAPE_READERS, SOFTMAXES

PRODUCTS = FLOAT_PRODUCTS | {"ConvTranspose"}
NORMS = frozenset({"BatchNormalization", "InstanceNormalization", "LayerNormalization"})
# Their results are values of their operand, so they keep its scale and add no error.
MOVING_OPS = SELECTING_OPS | {"MaxPool"}
# The quantizer drops these, and lets the range of the node before them do their work.
BOUNDING_OPS = frozenset({"Clip", "Relu"})

# One step more or less on the way into these changes the result by a whole unit.
_STEPPING_OPS = {"Cast", "Ceil", "Floor", "Hardmax", "Mod", "Round", "Sign"}
_QUANTIZABLE = (PRODUCTS | NORMS | MOVING_OPS | ELEMENTWISE_OPS | SOFTMAXES | {
    "AveragePool", "Concat", "DepthToSpace", "Einsum", "GlobalAveragePool", "GlobalMaxPool", "GroupNormalization",
    "LRN", "LpNormalization", "Pad", "RMSNormalization", "ReduceL2", "ReduceMean", "ReduceSum", "Resize",
    "SpaceToDepth",
}) - _STEPPING_OPS  # fmt: skip
_LEAST_TABLE_ELEMENTS = 256


class Layers:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes = {node.id: node for node in self._main_path() if self._can_quantize(node)}
        """In running order. Masks, positions and arithmetic on sizes are not among them."""

    def is_activation(self, tensor: str) -> bool:
        return self._is_float(tensor) and self.graph.tensors[tensor].role != "constant"

    def constants(self, node: Node) -> list[str]:
        return [name for name in node.inputs if self._is_float(name) and not self.is_activation(name)]

    def weight_elements(self, node: Node) -> int:
        return sum(self.graph.tensors[name].elements or 0 for name in self.constants(node))

    @cached_property
    def activations(self) -> list[str]:
        """Those that need a range."""
        names = (name for node in self.nodes.values() for name in (*node.inputs, *node.outputs))
        return [name for name in dict.fromkeys(names) if self.is_activation(name)]

    def readers(self, tensor: str) -> list[Node]:
        return [node for node in self.graph.consumers.get(tensor, ()) if node.id in self.nodes]

    def around(self, tensor: str) -> Iterator[Node]:
        """The nodes that must all have more bits, if the values of `tensor` are to keep them."""
        maker = self.graph.producer.get(tensor)
        if maker and maker.id in self.nodes:
            yield maker
            earlier = self.graph.producer.get(maker.inputs[0])
            if maker.op_type in BOUNDING_OPS and earlier and earlier.id in self.nodes:
                yield earlier
        pending = [tensor]
        while pending:
            for reader in self.readers(pending.pop()):
                yield reader
                pending += reader.outputs if reader.op_type in MOVING_OPS else ()

    def masked(self, lowest: float) -> set[str]:
        """The tensors through which the constant `lowest` reaches a Softmax."""
        found = {each.id for each in self.graph.tensors.values() if lowest in (each.values or ())}
        for node in self.graph.nodes:
            if node.op_type not in SOFTMAXES | SHAPE_READERS and not found.isdisjoint(node.inputs):
                found.update(filter(self._is_float, node.outputs))
        return found

    def _is_float(self, tensor: str) -> bool:
        return bool(tensor) and self.graph.tensors[tensor].dtype == "float32"

    def _leaves_the_main_graph(self, tensor: str) -> bool:
        return tensor in self.graph.outputs or any(node.graph != MAIN_GRAPH for node in self.graph.consumers[tensor])

    def _main_path(self) -> list[Node]:
        """The nodes that follow from a product or a table, and those that bring the inputs to the first of them."""
        graph, reached = self.graph, set[str]()
        nodes = [node for node in graph.nodes if node.graph == MAIN_GRAPH and node.op_type not in SHAPE_READERS]
        varying = set(graph.inputs)
        for node in (node for node in nodes if not varying.isdisjoint(node.inputs)):
            varying.update(filter(None, node.outputs))
            is_table = node.op_type == "Gather" and self.weight_elements(node) >= _LEAST_TABLE_ELEMENTS
            if node.op_type in PRODUCTS or is_table or not reached.isdisjoint(node.inputs):
                reached.update(filter(None, node.outputs))
        leading: set[str] = set()
        for node in reversed(nodes):
            if node.op_type in PRODUCTS or not leading.isdisjoint(node.outputs):
                leading.update(name for name in node.inputs if name in varying and name not in reached)
        return [node for node in nodes if any(name in reached or name in leading for name in node.outputs)]

    def _can_quantize(self, node: Node) -> bool:
        tensors = self.graph.tensors
        if node.op_type not in _QUANTIZABLE or (node.domain and node.op_type != "Gelu"):
            return False
        if node.op_type in BOUNDING_OPS and self._leaves_the_main_graph(node.inputs[0]):
            return False  # The quantizer overlooks such readers, and would bound the operand for them too.
        values = [value for name in self.constants(node) for value in tensors[name].values or ()]
        if node.op_type == "Clip":
            # A range always takes in 0, so it cannot stand for bounds that leave 0 out.
            low, high = (tensors[name].values if name else [0] for name in (*node.inputs, "", "")[1:3])
            if not (low and high and float(low[0]) <= 0 <= float(high[0])):
                return False
        elif any(isinstance(value, str) for value in values):  # An infinity.
            return False
        results = [tensors[name] for name in node.outputs if name]
        return all(each.dtype == "float32" and each.container == "tensor" for each in results)
