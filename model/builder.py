"""One walk over a model that builds its `Graph` and, for a user's file, turns the proto into the working copy."""

from collections.abc import Callable, Container, Iterable

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto

from .compiled import names_in_programs
from .functions import Functions
from .graph import MAIN_GRAPH, Body, Graph, Node, Tensor
from .limits import MAX_NESTING, MAX_NODES, MAX_TENSORS, TooLargeError
from .naming import UniqueNames, module_of
from .protos import constant_tensor, find_schema, opset_versions, standard_domain, text
from .summaries import set_constant, set_declared_type, summarise_attribute, tensor_summary

_GRAPH_ATTRIBUTES = (AttributeProto.GRAPH, AttributeProto.GRAPHS)


class _Scope(dict[str, str]):
    """Tensor ids by name, within one graph or function call."""

    def __init__(self, outer: Callable[[str], str], body: str, module: str, depth: int, host: GraphProto) -> None:
        if depth > MAX_NESTING:
            raise TooLargeError(f"nests subgraphs and functions more than {MAX_NESTING} deep")
        self[""] = ""
        self._outer = outer
        self.body, self.module, self.depth = body, module, depth
        self.host = host
        """The graph that the nodes end up in, once functions are inlined."""

    def __missing__(self, name: str) -> str:
        found = self[name] = self._outer(name)
        return found


class GraphBuilder:
    """With `rename`, local functions are inlined in `proto` and ids replace its names; otherwise it is only read."""

    def __init__(self, proto: ModelProto, rename: bool) -> None:
        self._proto, self._rename = proto, rename
        self._functions = Functions(proto if rename else ModelProto())
        self._versions: dict[tuple[str, str], int | None] = {}
        self._node_names, self._tensor_names = UniqueNames(), UniqueNames()
        self.graph = Graph([], {}, [], [], opsets=opset_versions(proto))
        self._kept = names_in_programs(proto) if rename else set[str]()
        self.undefined: list[str] = []
        """Names that are read but never written."""
        self.redefined: list[str] = []
        """Names that are written twice in one graph."""

    def build(self) -> Graph:
        proto, graph = self._proto, self.graph
        if self._rename:
            for function in proto.functions:
                for domain, version in opset_versions(function).items():
                    if domain not in graph.opsets:
                        graph.opsets[domain] = version
                        proto.opset_import.add(domain=domain, version=version)
        inputs, graph.outputs = self._add_graph(proto.graph, _Scope(self._undefined, MAIN_GRAPH, "", 0, proto.graph))
        graph.inputs = [tensor for tensor in dict.fromkeys(inputs) if graph.tensors[tensor].role == "input"]
        if self._rename:
            proto.ClearField("functions")
        return graph

    def _id(self, name: str, usual: str, taken: Container[str]) -> str:
        if name in self._kept and name not in taken:
            return name
        while usual in self._kept:
            usual += "_"
        return usual

    def _new_tensor(self, name: str) -> Tensor:
        tensors = self.graph.tensors
        if name.__class__ is not str:
            name = text(name)
        tensor_id = self._id(name, f"t{len(tensors)}", tensors) if self._rename else self._tensor_names.claim(name)
        tensor = tensors[tensor_id] = Tensor(tensor_id, name)
        return tensor

    def _undefined(self, name: str) -> str:
        self.undefined.append(text(name))
        return self._new_tensor(name).id

    def _add_graph(self, proto: GraphProto, scope: _Scope) -> tuple[list[str], list[str]]:
        tensors, rename = self.graph.tensors, self._rename
        if len(tensors) + len(proto.input) + len(proto.initializer) > MAX_TENSORS:
            raise TooLargeError(f"has more than {MAX_TENSORS:,} tensors")
        for value in proto.input:
            if value.name not in scope:
                tensor = self._new_tensor(value.name)
                tensor.role, scope[value.name] = "input", tensor.id
        inputs = self._declare(proto.input, scope)

        # Before IR 4 every initializer had to be listed as an input, and ONNX Runtime keeps those constant.
        overridable = set(inputs) if self._proto.ir_version >= 4 else ()
        stored = [(each, None) for each in proto.initializer]
        for initializer, sparse in stored + [(each.values, each) for each in proto.sparse_initializer]:
            name = initializer.name
            tensor = tensors.get(scope.get(name, "")) or self._new_tensor(name)
            if name:
                scope[name] = tensor.id
            set_constant(tensor, initializer)
            tensor.overridable = tensor.id in overridable
            if sparse is not None:
                tensor.shape, tensor.run_shape, tensor.values = [*sparse.dims], [*sparse.dims], None
            if rename:
                initializer.name = tensor.id

        declared_here = len(proto.value_info)
        nodes = self._add_nodes(proto.node, scope, {})
        if self._functions:
            del proto.node[:]
            proto.node.extend(nodes)
        stale = [index for index in range(declared_here) if not scope.get(proto.value_info[index].name)]
        self._declare((value for value in proto.value_info[:declared_here] if scope.get(value.name)), scope)
        if rename:
            for index in reversed(stale):
                del proto.value_info[index]
            proto.ClearField("quantization_annotation")
        return inputs, self._declare(proto.output, scope)

    def _declare(self, values: Iterable[ValueInfoProto], scope: _Scope) -> list[str]:
        ids = []
        for value in values:
            tensor = self.graph.tensors[scope[value.name] or self._undefined("")]
            if tensor.role != "constant" and not (tensor.role == "input" and tensor.dtype):
                set_declared_type(tensor, value.type)
            if self._rename:
                value.name = tensor.id
            ids.append(tensor.id)
        return ids

    def _add_nodes(self, protos: Iterable[NodeProto], scope: _Scope, results: dict[str, str]) -> list[NodeProto]:
        """`results` holds the ids that a call has already given to its function's outputs."""
        protos = list(protos)
        if len(self.graph.nodes) + len(protos) > MAX_NODES:
            raise TooLargeError(f"has more than {MAX_NODES:,} nodes")
        # Outputs come first, because ONNX Runtime accepts nodes in any order.
        written = []
        for proto in protos:
            outputs = []
            for name in proto.output[:]:
                if not name:
                    outputs.append("")
                    continue
                if name in scope:
                    self.redefined.append(text(name))
                scope[name] = tensor_id = results.pop(name) if name in results else self._new_tensor(name).id
                outputs.append(tensor_id)
            written.append(outputs)
            if len(self.graph.tensors) > MAX_TENSORS:
                raise TooLargeError(f"has more than {MAX_TENSORS:,} tensors")

        inlined = []
        for proto, outputs in zip(protos, written, strict=True):
            node = self._add_node(proto, outputs, scope)
            function = self._functions.called_by(proto) if self._functions else None
            if proto.attribute:
                self._add_attributes(node, proto, scope, with_bodies=function is None)
            if function is None:
                inlined.append(proto)
            else:
                inlined += self._add_call(node, self._functions.instantiate(function, proto), scope)
        return inlined

    def _add_node(self, proto: NodeProto, outputs: list[str], scope: _Scope) -> Node:
        nodes = self.graph.nodes
        name, op_type, domain = text(proto.name), text(proto.op_type), proto.domain
        if domain:
            domain = standard_domain(text(domain))
        if (op_type, domain) not in self._versions:
            schema = find_schema(op_type, domain, self.graph.opsets)
            self._versions[op_type, domain] = schema.since_version if schema else None
        inputs = [scope[each] for each in proto.input[:]]
        module = module_of(proto, name)
        if scope.module and not module.startswith(scope.module):
            module = f"{scope.module}/{module}" if module else scope.module
        if self._rename:
            taken = [each.id for each in nodes] if name in self._kept else ()
            proto.name = node_id = self._id(name, f"n{len(nodes)}", taken)
            proto.input[:], proto.output[:] = inputs, outputs
        else:
            node_id = self._node_names.claim(name or f"{op_type}_{len(nodes)}")
        node = Node(
            node_id, name, op_type, inputs, outputs, domain, self._versions[op_type, domain], scope.body, module
        )
        nodes.append(node)
        return node

    def _add_attributes(self, node: Node, proto: NodeProto, scope: _Scope, with_bodies: bool) -> None:
        is_constant = node.op_type == "Constant" and not node.domain and any(node.outputs[:1])
        if is_constant and (stored := constant_tensor(proto)) is not None:
            tensor = self.graph.tensors[node.outputs[0]]
            set_constant(tensor, stored)
            node.attributes[text(proto.attribute[0].name)] = tensor_summary(tensor)
            return
        for attribute in proto.attribute:
            name = text(attribute.name)
            if attribute.type not in _GRAPH_ATTRIBUTES or not with_bodies:
                node.attributes[name] = summarise_attribute(attribute)
            elif attribute.type == AttributeProto.GRAPH:
                self._add_subgraph(node, name, attribute.g, scope)
            else:
                for index, graph in enumerate(attribute.graphs):
                    self._add_subgraph(node, f"{name}.{index}", graph, scope)

    def _add_body(self, owner: Node, label: str) -> Body:
        body = Body(f"{owner.id}/{label}", owner.id, label, [], [])
        self.graph.bodies.append(body)
        return body

    def _add_subgraph(self, owner: Node, label: str, proto: GraphProto, outer: _Scope) -> None:
        body = self._add_body(owner, label)
        scope = _Scope(outer.__getitem__, body.id, outer.module, outer.depth + 1, proto)
        body.inputs, body.outputs = self._add_graph(proto, scope)

    def _add_call(self, call: Node, function: FunctionProto, outer: _Scope) -> list[NodeProto]:
        call.is_call = True
        body = self._add_body(call, call.op_type)
        body.inputs, body.outputs = list(filter(None, call.inputs)), list(filter(None, call.outputs))
        scope = _Scope(self._undefined, body.id, call.module, outer.depth + 1, outer.host)
        scope.update(dict.fromkeys(function.input, ""))
        scope.update((name, given) for name, given in zip(function.input, call.inputs, strict=False) if name)
        results: dict[str, str] = {}
        for name, tensor_id in zip(function.output, call.outputs, strict=False):
            if tensor_id and (name in scope or name in results):
                # An input handed straight back, or one value returned twice, needs a node to carry it.
                function.node.add(op_type="Identity", input=[text(name)], output=[f"\0{tensor_id}"])
                name = f"\0{tensor_id}"
            if tensor_id:
                results[name] = tensor_id
        nodes = self._add_nodes(function.node, scope, results)
        self.undefined += map(text, results)
        own = {*function.input, *function.output}
        for value in function.value_info:
            if value.name not in own and scope.get(value.name):
                self._declare([value], scope)
                outer.host.value_info.append(value)
        return nodes
