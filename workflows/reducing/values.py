"""The values of a reduced model that a bug report quotes."""

import logging
from pathlib import Path

import numpy as np

from ...compiler.reduction.parts import ModelPart
from ...model.graph import Graph
from ...model.protos import all_graphs, constant_tensor
from ...model.weights import read_array
from ...profiler.accuracy.agreement import difference, gaps
from ...report.reduction import FIRST_ELEMENTS, WORST_ELEMENTS, Element, WrongOutput
from ...runtime.results import ProviderError
from ...runtime.session import Session
from .faults import run_once

_log = logging.getLogger(__name__)
_MOST_OUTPUTS, _MOST_SMALL_ELEMENTS, _MOST_SMALL_TENSORS = 3, 16, 64


def wrong_outputs(part: ModelPart, graph: Graph, session: Session, cpu: Session) -> list[WrongOutput]:
    """The worst first. They are found as the script of a bug report finds them, so that the two agree."""
    try:
        expected = run_once(cpu.with_changes(level="none"), part.proto, part.feeds)
        actual = run_once(session, part.proto, part.feeds)
    except ProviderError as error:
        _log.warning("The reduced model's values cannot be compared: %s", error)
        return []
    found = {name: difference(value, actual.get(name)) for name, value in expected.items() if name in graph.tensors}
    worst = sorted(found.items(), key=lambda each: -each[1].peak_error)[:_MOST_OUTPUTS]
    return [
        WrongOutput(
            name, each.error, each.elements, each.changed, each.defect, _elements(expected[name], actual.get(name))
        )
        for place, (name, each) in enumerate(worst)
        if each.changed or each.defect or (each.error and not place)
    ]


def _elements(expected: object, actual: object) -> list[Element]:
    if not (isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray) and expected.shape == actual.shape):
        return []
    sizes = (expected != actual).astype(float) if expected.dtype.kind in "OUSV" else gaps(expected, actual)
    places = [*np.argsort(-sizes.ravel(), kind="stable")[:WORST_ELEMENTS], *range(expected.size)[:FIRST_ELEMENTS]]
    return [
        Element(
            [*map(int, np.unravel_index(place, expected.shape))], str(expected.flat[place]), str(actual.flat[place])
        )
        for place in dict.fromkeys(places)
    ]


def small_values(part: ModelPart, graph: Graph, weights_dir: Path, with_inputs: bool) -> dict[str, str]:
    """Such as axes, pads, bounds and indices, by tensor id."""
    graphs = list(all_graphs(part.proto.graph))
    stored = {each.name: each for inner in graphs for each in inner.initializer}
    constants = (node for inner in graphs for node in inner.node if node.op_type == "Constant")
    stored |= {node.output[0]: value for node in constants if (value := constant_tensor(node)) is not None}
    arrays = {
        name: read_array(each, weights_dir)
        for name, each in stored.items()
        if np.prod(each.dims) <= _MOST_SMALL_ELEMENTS
    }
    if with_inputs:
        arrays |= {name: each for name, each in part.feeds.items() if isinstance(each, np.ndarray)}
    small = [name for name, each in arrays.items() if name in graph.tensors and each.size <= _MOST_SMALL_ELEMENTS]
    return {name: _as_text(arrays[name]) for name in small[:_MOST_SMALL_TENSORS]}


def _as_text(values: np.ndarray) -> str:
    text = ", ".join(map(str, values.flat))
    return f"[{text}]" if values.ndim else text
