"""Opening a model: its graph as plain data, and the working copy that ONNX Runtime is given."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from onnx import ModelProto

from .builder import GraphBuilder
from .collector import collector_paused
from .compiled import compiled_for
from .errors import InputError
from .files import file_stamp, reading
from .graph import Graph, ModelInfo
from .limits import within_limits
from .ordering import is_ordered, sort_nodes
from .protos import copy_of, text
from .skeleton import Skeleton, open_skeleton, parse_without_weights
from .sniffing import require_file
from .units import listed

_MOST_PROBLEMS = 5
_MOST_METADATA_CHARACTERS = 2000


@dataclass
class Step:
    """What a folder says of a part's inputs at one of its stages. All is by the tensors' names."""

    sizes: dict[str, dict[int, int]] = field(default_factory=dict)
    """By axis."""
    values: dict[str, int] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)
    """'<input>:<axis>' for each axis that counts tokens."""
    caches: dict[str, str] = field(default_factory=dict)
    """Each output that holds the tokens so far, with the input that takes it at the next step."""
    kept: set[str] = field(default_factory=set)
    """Inputs and outputs that a loop leaves on the device: every cache, and in decoding an encoder's states."""
    shares_cache: bool = False
    """The app binds both to one buffer of full length."""


@dataclass
class Model:
    path: Path
    proto: ModelProto
    """The working copy: no weights, functions inlined, nodes in running order, and ids for names."""
    weights_dir: Path
    """What the references in `proto` are relative to."""
    graph: Graph
    info: ModelInfo
    stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)
    """The size and time of change of the file and of its external data, when they were read."""
    as_read: "Model | None" = None
    """The model before dimensions were set, so that they can be set afresh."""
    step: Step = field(default_factory=Step)

    def require_unchanged(self) -> None:
        """The working copy refers to weights by their place in the files, so it is void once those change."""
        for file, stamp in self.stamps.items():
            if file_stamp(file) != stamp:
                raise InputError(f"{file.name} has changed or gone since the model was opened. Open it again.")

    def require_uncompiled(self, done: str) -> None:
        """`done` is what cannot be done to a compiled model, such as "fixed"."""
        if self.info.compiled_for:
            raise InputError(
                f"{self.info.name} cannot be {done}: it is already compiled (EPContext), which hides its nodes. "
                "Use the model that it was compiled from."
            )


def read_model(path: Path) -> Model:
    """Enough to draw, with declared shapes only. What would stop the model running is in `info.problems`."""
    path = Path(path)
    require_file(path)
    stamps = {path: file_stamp(path)}
    skeleton = open_skeleton(path)
    stamps.update((file, file_stamp(file)) for file in skeleton.data_files)
    return _from_skeleton(skeleton, path, stamps)


def read_proto(proto: ModelProto, like: Model) -> Model:
    """`read_model` for an edited model in memory whose references are those of `like`. `proto` is not changed."""
    model = _from_skeleton(Skeleton(copy_of(proto), like.weights_dir, [], []), like.path, like.stamps)
    model.step = like.step
    return model


def _from_skeleton(skeleton: Skeleton, path: Path, stamps: dict[Path, tuple[int, int] | None]) -> Model:
    proto = skeleton.proto
    with collector_paused(), within_limits(path.name):
        builder = GraphBuilder(proto, rename=True)
        graph = builder.build()
        problems = skeleton.problems[:_MOST_PROBLEMS] + _wiring_problems(builder, proto)
        info = ModelInfo(
            name=path.name,
            file_bytes=(stamps.get(path) or (0,))[0],
            weight_bytes=sum(tensor.nbytes or 0 for tensor in graph.tensors.values() if tensor.role == "constant"),
            ir_version=proto.ir_version,
            producer=f"{text(proto.producer_name)} {text(proto.producer_version)}".strip(),
            description=text(proto.doc_string or proto.graph.doc_string).strip()[:_MOST_METADATA_CHARACTERS],
            metadata={text(each.key): text(each.value)[:_MOST_METADATA_CHARACTERS] for each in proto.metadata_props},
            compiled_for=compiled_for(proto),
            problems=problems,
        )
    return Model(path, proto, skeleton.weights_dir, graph, info, stamps)


def _wiring_problems(builder: GraphBuilder, proto: ModelProto) -> list[str]:
    graph, faults = builder.graph, []
    if not proto.opset_import and proto.ir_version >= 3:
        faults.append("The file names no opset, as happens when its end is cut off.")
    if builder.undefined:
        faults.append(f"Nothing in the model produces {listed(builder.undefined)}.")
    if builder.redefined:
        faults.append(f"More than one node or input produces {listed(builder.redefined)}.")
    if not is_ordered(graph) and (cycle := sort_nodes(proto.graph)):
        names = [graph.label(node) if node in graph.node else text(node) for node in cycle]
        faults.append(f"The graph has a cycle through {listed(names)}.")
    return [f"{fault} No runtime can load it: export it again." for fault in faults]


def describe(proto: ModelProto) -> Graph:
    """The graph as it stands: names for ids, made unique if need be, and declared shapes. `proto` is not changed."""
    with collector_paused(), within_limits("The model"):
        return GraphBuilder(proto, rename=False).build()


def read_graph(path: Path) -> Graph:
    """`describe` for a file that ONNX Runtime saved. Its external data is not looked at."""
    return describe(parse_without_weights(Path(path))[0])


def file_sha256(path: Path) -> str:
    with reading(path), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
