"""A graph as plain data: no weights and no protobuf, so the window and saved reports can hold it.

In the graph of a user's file, node ids are `n0`, `n1`… in the file's order and tensor ids are `t0`, `t1`…, unique
across subgraphs and function calls. ONNX Runtime is given a copy that uses these ids as its names, so a graph that it
saves has the same ids wherever a node or tensor survived, and ORT's own names elsewhere. A compiled part and its
tensors have their names as ids, since its program refers to them.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from .records import record

Dimension = int | str | None
Attribute = int | float | str | list[int] | list[float] | list[str]

DimensionSource = Literal["pinned", "given", "inputs", "derived", "config", "guess"]

MAIN_GRAPH = "main"

_BITS = {
    "bool": 8, "int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4e2m1": 4, "int8": 8, "uint8": 8,
    "int16": 16, "uint16": 16, "float16": 16, "bfloat16": 16, "int32": 32, "uint32": 32, "float32": 32,
    "int64": 64, "uint64": 64, "float64": 64, "complex64": 64, "complex128": 128,
}  # fmt: skip


def element_bits(dtype: str | None) -> int:
    """Strings, 8-bit floats and unknown types count as one byte."""
    return _BITS.get(dtype or "", 8)


@record
class Tensor:
    id: str
    name: str
    role: Literal["input", "constant", "value"] = "value"
    """`constant` is an initializer or a Constant node's output; `input` belongs to the main graph or to a body."""
    dtype: str | None = None
    """Lower-case ONNX element type, with `float32` and `float64` for FLOAT and DOUBLE."""
    shape: list[Dimension] | None = None
    """As the partitioner sees it: pinned dimensions are numbers, free ones names or None. None is an unknown rank."""
    run_shape: list[int] | None = None
    """With every free dimension at its value for the run. None where that does not settle it."""
    container: Literal["tensor", "sequence", "map", "optional"] = "tensor"
    overridable: bool = False
    """An initializer that is also a graph input, which ONNX Runtime does not treat as constant."""
    values: list[int | float | str] | None = None
    """The flattened contents of a constant with at most 16 elements; non-finite numbers as text."""
    partial_run_shape: list[int | None] | None = None
    """Where there is no `run_shape` but the rank is known: the sizes for the run, None for those that data decides."""

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)

    @property
    def fixed_sizes(self) -> list[int | None] | None:
        """`shape`, with None for each free dimension."""
        return None if self.shape is None else [size if isinstance(size, int) else None for size in self.shape]

    @property
    def elements(self) -> int | None:
        return None if self.run_shape is None else math.prod(self.run_shape)

    @property
    def nbytes(self) -> int | None:
        elements = self.elements
        return None if elements is None else (elements * element_bits(self.dtype) + 7) // 8


@record
class Node:
    id: str
    name: str
    op_type: str
    inputs: list[str]
    """Tensor ids; an omitted optional input is ''."""
    outputs: list[str]
    domain: str = ""
    version: int | None = None
    """The `since_version` of the operator's schema at the model's opset, where ONNX defines the operator."""
    graph: str = MAIN_GRAPH
    """The id of the `Body` that holds this node."""
    module: str = ""
    """The exporter's name scope, outermost first and joined by '/'."""
    attributes: dict[str, Attribute] = field(default_factory=dict)
    """Tensors and long lists are summarised as text; subgraphs are in `Graph.bodies`."""
    is_call: bool = False
    """A call of a model-local function. The nodes of its body follow it, and do its work."""


@record
class Body:
    """A subgraph of If, Loop or Scan, or one call's copy of a local function."""

    id: str
    """'<owner id>/<attribute or function name>'."""
    owner: str
    label: str
    inputs: list[str]
    outputs: list[str]
    is_skipped: bool = False
    """A branch that this phase of a folder's decoder does not take."""


@dataclass
class Graph:
    nodes: list[Node]
    """Each node once, in the file's order; a body's nodes come straight after their owner."""
    tensors: dict[str, Tensor]
    inputs: list[str]
    """The tensors that a caller must feed."""
    outputs: list[str]
    bodies: list[Body] = field(default_factory=list)
    opsets: dict[str, int] = field(default_factory=dict)

    @cached_property
    def node(self) -> dict[str, Node]:
        return {node.id: node for node in self.nodes}

    @cached_property
    def body(self) -> dict[str, Body]:
        return {body.id: body for body in self.bodies}

    @cached_property
    def producer(self) -> dict[str, Node]:
        """By tensor id. A function call's results come from the nodes of its body, not from the call."""
        return {output: node for node in self.nodes if not node.is_call for output in node.outputs if output}

    @cached_property
    def consumers(self) -> dict[str, list[Node]]:
        """By tensor id, function calls left out; a tensor that nothing reads has no entry."""
        found: dict[str, list[Node]] = {}
        for node in self.nodes:
            if not node.is_call:
                for tensor in dict.fromkeys(node.inputs):
                    if tensor:
                        found.setdefault(tensor, []).append(node)
        return found

    def owners(self, node: Node) -> list[Node]:
        """The control-flow nodes and function calls around `node`, innermost first."""
        found = []
        while node.graph != MAIN_GRAPH:
            node = self.node[self.body[node.graph].owner]
            found.append(node)
        return found

    def label(self, node_id: str) -> str:
        """What to call a node in a sentence: its name, or its op and id where the file gives none."""
        node = self.node[node_id]
        return node.name or f"{node.op_type} #{node.id.removeprefix('n')}"


@record
class FreeDimension:
    name: str
    """Its name in the file; an unnamed or -1 dimension is called '<input name>:<axis>'."""
    value: int
    """The size used for the run."""
    pinned: bool = False
    """Whether the partitioner is told the size too."""
    uses: list[str] = field(default_factory=list)
    """'<input name>:<axis>' for each place where it appears."""
    source: DimensionSource | None = None
    """Where the size came from. None only in a report from before that was recorded."""
    grows: bool = False
    """It is the length of a cache, or follows one, so it changes with every step that the model is run for."""
    varies: bool = False
    """It counts tokens in a part of a folder, so that the part could not generate if it were pinned."""


@record
class ModelFault:
    """Something that is wrong with the file itself, on any provider."""

    code: str
    text: str
    nodes: list[str] = field(default_factory=list)
    advice: str = ""
    breaks_run: bool = False
    """At this report's sizes it makes a run fail or go wrong, on some providers at least."""


@record
class CompiledFor:
    """What a compiled model says of itself. Any part may be empty."""

    execution_provider: str = ""
    sdk_version: str = ""
    hardware: str = ""
    side_files: list[str] = field(default_factory=list)
    """Those that hold its programs, where the model does not."""


@record
class ModelInfo:
    name: str
    sha256: str = ""
    """Of the .onnx file; empty until it has been computed."""
    flops: int = 0
    """For one run, a multiply-add counting as two."""
    file_bytes: int = 0
    weight_bytes: int = 0
    ir_version: int = 0
    producer: str = ""
    description: str = ""
    """The doc string of the model, or else of its graph."""
    metadata: dict[str, str] = field(default_factory=dict)
    compiled_for: CompiledFor | None = None
    """Set if the model has parts that a provider has compiled (EPContext)."""
    dimensions: list[FreeDimension] = field(default_factory=list)
    uncounted_ops: list[str] = field(default_factory=list)
    """Operators that `flops` leaves out, for want of a formula or of shapes."""
    problems: list[str] = field(default_factory=list)
    """What stops the model from loading or running although it can be drawn, each with its next step."""
    warnings: list[str] = field(default_factory=list)
    """Why a run is likely to fail at the chosen sizes. Only the run itself can tell for certain."""
    faults: list[ModelFault] = field(default_factory=list)
