"""Models that a provider has compiled. Each part is an EPContext node, which holds a program or names its file."""

import re
from collections.abc import Iterator

from onnx import AttributeProto, ModelProto, NodeProto

from .graph import CompiledFor
from .protos import all_graphs, subgraphs, text

CONTEXT = "EPContext"
COMPATIBILITY_KEY = "ep_compatibility_info."
"""With a provider's name after it, the key of the metadata by which that provider judges the model."""

_MOST_CHARACTERS = 100
_FIT_FOR_AN_ID = re.compile(r"[\w./:-]{1,200}")


def context_nodes(proto: ModelProto) -> list[NodeProto]:
    in_functions = [node for function in proto.functions for node in function.node]
    roots = [proto.graph, *(graph for node in in_functions for graph in subgraphs(node))]
    nodes = (*in_functions, *(node for root in roots for graph in all_graphs(root) for node in graph.node))
    return [node for node in nodes if node.op_type == CONTEXT]


def names_in_programs(proto: ModelProto) -> set[str]:
    """A provider finds a part's program by the node's name, and its inputs and outputs by theirs, so those stay."""
    nodes = context_nodes(proto) if any(each.domain == "com.microsoft" for each in proto.opset_import) else []
    names = (text(name) for node in nodes for name in (node.name, *node.input, *node.output))
    return set(filter(_FIT_FOR_AN_ID.fullmatch, names))


def side_file_attributes(proto: ModelProto) -> Iterator[AttributeProto]:
    """Those whose string is the name of a compiled program's file."""
    for node in context_nodes(proto):
        # A function's caller may give the mode, so only a plain 1 counts as embedded.
        if any(each.name == "embed_mode" and (each.i != 1 or each.ref_attr_name) for each in node.attribute):
            yield from (each for each in node.attribute if each.name == "ep_cache_context")


def side_files(proto: ModelProto) -> list[str]:
    return list(dict.fromkeys(text(each.s) for each in side_file_attributes(proto) if each.s))


def compiled_for(proto: ModelProto) -> CompiledFor | None:
    if not (nodes := context_nodes(proto)):
        return None

    def said(name: str) -> str:
        values = (each.s for node in nodes for each in node.attribute if each.name == name and each.s)
        return text(next(values, b""))[:_MOST_CHARACTERS]

    return CompiledFor(said("source"), said("ep_sdk_version"), said("hardware_architecture"), side_files(proto))
