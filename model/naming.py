"""Unique names, and putting a file's own names back in place of ids."""

from onnx import ModelProto

from .graph import Graph
from .protos import all_graphs


class UniqueNames:
    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        """`wanted`, with a number after it if it has been claimed before."""
        name = wanted
        while name in self._repeats:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted]}"
        self._repeats[name] = 1
        return name


def put_names_back(proto: ModelProto, source: Graph) -> None:
    graphs = list(all_graphs(proto.graph))
    # In order of who may keep a contested name: callers know the inputs and outputs by theirs.
    present = [value.name for value in (*proto.graph.input, *proto.graph.output)]
    for graph in graphs:
        present += (value.name for value in (*graph.input, *graph.initializer))
        present += (sparse.values.name for sparse in graph.sparse_initializer)
        present += (name for node in graph.node for name in node.output)
    unique = UniqueNames()
    names = {
        name: unique.claim((name in source.tensors and source.tensors[name].name) or name)
        for name in dict.fromkeys(filter(None, present))
    }

    unique = UniqueNames()
    for graph in graphs:
        sparse_values = (sparse.values for sparse in graph.sparse_initializer)
        for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer, *sparse_values):
            value.name = names.get(value.name, value.name)
        for node in graph.node:
            name = source.node[node.name].name if node.name in source.node else node.name
            node.name = name and unique.claim(name)
            node.input[:] = [names.get(each, each) for each in node.input]
            node.output[:] = [names.get(each, each) for each in node.output]
