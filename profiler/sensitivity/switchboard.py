"""The float model with a switch for each rounding. It is loaded once, so measuring a layer costs only a run."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ...model.cutting import value_info, value_info_like
from ...model.protos import constant_tensor, copy_of, opset_versions
from ...model.reader import Model
from ...runtime.session import Session
from ...runtime.worker.values import Values
from .roundings import Grid, RoundedActivation, RoundedWeight, Rounding
from .yardstick import Yardstick

# Its quantizing operators have 16 bits at any opset.
_CONTRIBUTED = "com.microsoft"
_OVERRIDABLE_IR = 4
_OFF = Grid(0.0, 0, 0)


class Switchboard:
    """Use it in a `with` block. `roundings` are all that may be switched on, at these or any other grids."""

    def __init__(
        self, cpu: Session, model: Model, roundings: Iterable[Rounding], yardstick: Yardstick, samples: Sequence[str]
    ) -> None:
        self._model, self._yardstick = model, yardstick
        self._session = cpu.with_model(_with_switches(model, list(roundings)))
        self._feeds = {sample: yardstick.feeds(sample, model) for sample in samples}

    def __enter__(self) -> Self:
        self._session.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._session.__exit__()

    def error(self, roundings: Iterable[Rounding], quantized: Model) -> float:
        """With only these on. The rounded weights are read from `quantized`."""
        switches: Values = {}
        for each in roundings:
            if isinstance(each, RoundedWeight):
                switches[each.tensor] = each.values(quantized)
            else:
                switches |= _settings(each.tensor, each.grid or Grid(1.0, 0, 0))

        def run(feeds: Values) -> Values:
            return {name.removesuffix("_out"): value for name, value in self._session.run(feeds | switches).items()}

        return self._yardstick.pooled(self._model, ((name, run(feeds)) for name, feeds in self._feeds.items())).error


def _settings(tensor: str, grid: Grid) -> Values:
    return {
        f"{tensor}_step": np.array(grid.step, np.float32),
        f"{tensor}_zero": np.array(grid.zero, np.uint16),
        f"{tensor}_high": np.array(grid.range[1], np.float32),
    }


def _with_switches(model: Model, roundings: list[Rounding]) -> ModelProto:
    """A weight's switch is that it can be fed. An activation passes through an If, which is off unless it is fed."""
    proto = copy_of(model.proto)
    graph, source = proto.graph, model.proto.graph
    weights = {each.tensor for each in roundings if isinstance(each, RoundedWeight)}
    activations = {each.tensor: each for each in roundings if isinstance(each, RoundedActivation)}
    if proto.ir_version < _OVERRIDABLE_IR:
        proto.ir_version = _OVERRIDABLE_IR
    if _CONTRIBUTED not in opset_versions(proto):
        proto.opset_import.append(helper.make_opsetid(_CONTRIBUTED, 1))
    declared = {value.name for value in source.input}
    graph.input.extend(value_info(model.graph.tensors[name]) for name in sorted(weights - declared))
    del graph.node[:]

    def switched(name: str) -> str:
        return f"{name}_out" if name in activations else name

    def add_switches(names: Iterable[str]) -> None:
        for name in filter(activations.__contains__, names):
            for setting, value in _settings(name, _OFF).items():
                graph.initializer.append(numpy_helper.from_array(value, setting))
                graph.input.append(value_info_like(setting, value))
            graph.node.extend(_switch(activations[name]))

    add_switches(value.name for value in (*source.input, *source.initializer) if value.name not in weights)
    for node in source.node:
        if node.op_type == "Constant" and node.output[0] in weights and (tensor := constant_tensor(node)):
            graph.initializer.append(tensor)
            graph.initializer[-1].name = node.output[0]
            continue
        graph.node.append(node)
        graph.node[-1].input[:] = list(map(switched, node.input))
        add_switches(node.output)
    for output in graph.output:
        output.name = switched(output.name)
    return proto


def _switch(rounding: RoundedActivation) -> list[NodeProto]:
    name = rounding.tensor
    parameters = [f"{name}_step", f"{name}_zero"] if rounding.grid else [f"{name}_own_step", f"{name}_own_zero"]
    if rounding.grid:
        steps = [
            helper.make_node("Min", [name, f"{name}_high"], [f"{name}_cut"]),
            helper.make_node("QuantizeLinear", [f"{name}_cut", *parameters], [f"{name}_steps"], domain=_CONTRIBUTED),
        ]
    else:
        steps = [helper.make_node("DynamicQuantizeLinear", [name], [f"{name}_steps", *parameters])]
    back = helper.make_node("DequantizeLinear", [f"{name}_steps", *parameters], [f"{name}_round"], domain=_CONTRIBUTED)
    on, off = _branch(*steps, back), _branch(helper.make_node("Identity", [name], [f"{name}_exact"]))
    return [
        helper.make_node("Cast", [f"{name}_step"], [f"{name}_on"], to=TensorProto.BOOL),
        helper.make_node("If", [f"{name}_on"], [f"{name}_out"], then_branch=on, else_branch=off),
    ]


def _branch(*nodes: NodeProto) -> GraphProto:
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    return helper.make_graph(nodes, result.name, [], [result])
