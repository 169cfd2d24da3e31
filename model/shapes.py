"""Giving a model's free dimensions sizes, and every tensor the type and shapes that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ModelProto

from .collector import collector_paused
from .configs import configured_sizes
from .cost import total_flops
from .deriving import Derivation
from .dimensions import InputDimensions, likely_rank
from .errors import InputError
from .graph import Body, DimensionSource, FreeDimension, Graph, Tensor
from .inference.engine import Engine, Pass
from .inference.facts import MOST_VALUES, Fact
from .inference.folding import FOLLOWED_TYPES
from .protos import copy_of, element_type
from .reader import Model, describe, read_proto
from .sizing import working_sizes
from .summaries import static_shape
from .units import format_shape, listed


def with_dimensions(
    model: Model,
    pinned: Mapping[str, int],
    run_dims: Mapping[str, int] | None = None,
    supplied: Mapping[str, Any] | None = None,
) -> Model:
    """A new model with `pinned` in its working copy's inputs, and with shapes, dimensions and flops worked out.

    A dimension's size for the run is its pin, or else that of a `supplied` input, of `run_dims`, the only one that
    the graph allows, that of a config file, or a guess that works.
    """
    source, supplied, run_dims = model.as_read or model, supplied or {}, run_dims or {}
    graph = source.graph
    shapes = _supplied_shapes(supplied)
    ranks = {
        name: len(shapes[name]) if name in shapes else likely_rank(graph, graph.tensors[name], [*pinned, *run_dims])
        for name in graph.inputs
        if graph.tensors[name].shape is None
    }
    dimensions = InputDimensions(graph, ranks)
    pins = dimensions.with_expressions(dimensions.checked(pinned))
    _require_agreement(graph, dimensions, pins, shapes)
    stated: dict[DimensionSource, Mapping[str, int]] = {
        "given": dimensions.checked(run_dims), "inputs": dimensions.sizes_in(shapes), "pinned": pins,
    }  # fmt: skip
    given = {name: size for each in stated.values() for name, size in each.items()}

    with collector_paused():
        engine = Engine(source)
        configured, likely = {}, {}
        if dimensions.names:
            derivation = _derivation(engine, graph, dimensions)
            dimensions.set_caches(derivation.cache_lengths())
            # What follows from a guessed rank is a guess too.
            stated["derived"] = derivation.only_sizes(given) if ranks.keys() <= shapes.keys() else {}
            given |= stated["derived"]
            configured = configured_sizes(source, dimensions)
            likely = configured | derivation.likely_sizes(given)
        passes: list[tuple[Mapping[str, int], Pass]] = []

        def infer_run(sizes: Mapping[str, int], tolerated: frozenset[str] | None) -> Pass:
            inputs = _input_facts(graph, dimensions, sizes) | _supplied_facts(graph, _switches(source) | {**supplied})
            found = engine.infer(inputs, engine.declared(sizes, keep_names=False), until_mismatch_beyond=tolerated)
            passes[:] = [] if found.mismatches or tolerated else [(sizes, found)]
            return found

        sizes = dimensions.completed(working_sizes(graph, dimensions, given, likely, infer_run))
        run = passes[0][1] if passes and passes[0][0] == sizes else infer_run(sizes, None)
        inputs = _partitioner_facts(graph, dimensions, pins)
        is_same = all(run.facts[name] == fact for name, fact in inputs.items())
        seen = run if is_same else engine.infer(inputs, engine.declared(pins, keep_names=True))
        tensors = {
            name: _sized(each, seen.facts.get(name), run.facts.get(name)) for name, each in graph.tensors.items()
        }
        sized = replace(graph, tensors=tensors, bodies=_bodies_at_step(source))
        flops, uncounted = total_flops(sized)

    listed_names = [*dimensions.names, *(name for name in dimensions.expressions if name in pinned)]
    # A config may belong to another model, in which case the search has moved away from its sizes.
    sources: dict[str, DimensionSource] = {name: "config" for name, size in configured.items() if sizes[name] == size}
    grows = dimensions.growing()
    sources |= dict.fromkeys(grows if source.step.sizes else (), "config")
    sources |= {name: origin for origin, each in stated.items() for name in each}
    free = [
        FreeDimension(name, sizes[name], name in pins, dimensions.uses(name), sources.get(name, "guess"), name in grows)
        for name in listed_names
    ]
    for each in free if source.step.varying else ():
        each.varies = each.grows or not source.step.varying.isdisjoint(each.uses)
    info = replace(
        model.info, dimensions=free, flops=flops, uncounted_ops=uncounted, warnings=_warnings(sized, run, free)
    )
    proto = _with_input_shapes(source.proto, dimensions, pins)
    return replace(source, proto=proto, graph=sized, info=info, as_read=source)


def with_observed_shapes(model: Model, shapes: Mapping[str, Sequence[int]]) -> Model:
    """`model` with the run shapes that a real run showed, and all that follows from them."""
    graph = model.graph
    observed = {name: each.run_shape for name, each in graph.tensors.items() if each.run_shape is not None}
    observed.update((name, list(shape)) for name, shape in shapes.items() if static_shape(shape) is not None)
    inputs = {name: _run_fact(graph.tensors[name]) for name in graph.inputs}
    with collector_paused():
        engine = Engine(model.as_read or model)
        run = engine.infer(inputs, engine.declared({}, keep_names=False), observed)
        tensors = {name: _sized(each, None, run.facts.get(name)) for name, each in graph.tensors.items()}
        sized = replace(graph, tensors=tensors)
        flops, uncounted = total_flops(sized)
    return replace(model, graph=sized, info=replace(model.info, flops=flops, uncounted_ops=uncounted))


def sized_like(optimized: ModelProto, model: Model) -> Graph:
    """`describe` for what ONNX Runtime made of `model`'s working copy, with run shapes: it saves few of them."""
    proto = copy_of(optimized)
    proto.ClearField("functions")
    graph, renamed = describe(proto), read_proto(proto, model)
    # A tensor that survived has its id in `model` as its name here.
    survivors = {}
    for tensor in renamed.graph.tensors.values():
        if (original := model.graph.tensors.get(tensor.name)) and tensor.role != "constant":
            survivors[tensor.id] = _run_fact(original)
    with collector_paused():
        engine = Engine(renamed)
        inputs = {name: survivors[name] for name in renamed.graph.inputs if name in survivors}
        run = engine.infer(inputs, engine.declared({}, keep_names=False) | survivors)
        pairs = zip(graph.tensors.values(), renamed.graph.tensors, strict=True)
        return replace(graph, tensors={tensor.id: _sized(tensor, None, run.facts.get(twin)) for tensor, twin in pairs})


def _derivation(engine: Engine, graph: Graph, dimensions: InputDimensions) -> Derivation:
    """Declared shapes may be stale, so they settle nothing."""
    types = {name: fact._replace(shape=None) for name, fact in engine.declared({}, keep_names=False).items()}
    return Derivation(graph, dimensions, engine.infer(_input_facts(graph, dimensions, {}), types).facts)


def _run_fact(tensor: Tensor) -> Fact:
    shape = tensor.partial_run_shape if tensor.run_shape is None else tensor.run_shape
    return Fact(tensor.dtype, None if shape is None else tuple(shape), None, tensor.container)


def _supplied_shapes(supplied: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """A sequence counts by its first tensor."""
    firsts = {name: value[0] if isinstance(value, list) and value else value for name, value in supplied.items()}
    return {name: value.shape for name, value in firsts.items() if isinstance(value, np.ndarray)}


def _require_agreement(
    graph: Graph, dimensions: InputDimensions, pins: Mapping[str, int], shapes: Mapping[str, Sequence[int]]
) -> None:
    for tensor_id, shape in shapes.items():
        for name, size in zip(dimensions.templates.get(tensor_id, ()), shape, strict=False):
            if isinstance(name, str) and pins.get(name, size) != size:
                raise InputError(
                    f"{name} is pinned to {pins[name]}, but the supplied {graph.tensors[tensor_id].name} is "
                    f"{format_shape(shape)}. Pin it to {size}, or supply an input of the pinned size."
                )


def _input_facts(graph: Graph, dimensions: InputDimensions, sizes: Mapping[str, int]) -> dict[str, Fact]:
    facts = {}
    for name, template in dimensions.templates.items():
        shape = tuple(sizes.get(size, size) if isinstance(size, str) else size for size in template)
        facts[name] = Fact(graph.tensors[name].dtype, shape, None, graph.tensors[name].container)
    return facts


def _switches(model: Model) -> dict[str, np.ndarray]:
    """The values that a step gives, such as which branch of a merged decoder runs."""
    tensors = (model.graph.tensors[name] for name in model.graph.inputs)
    return {
        each.id: np.full([size or 1 for size in each.fixed_sizes or ()], model.step.values[each.name])
        for each in tensors
        if each.name in model.step.values
    }


def _bodies_at_step(model: Model) -> list[Body]:
    graph = model.graph
    skipped = {
        (node.id, "else_branch" if value.any() else "then_branch")
        for name, value in _switches(model).items()
        for node in graph.consumers.get(name, ())
    }
    return [replace(body, is_skipped=True) if (body.owner, body.label) in skipped else body for body in graph.bodies]


def _supplied_facts(graph: Graph, supplied: Mapping[str, Any]) -> dict[str, Fact]:
    facts = {}
    for name, value in supplied.items():
        tensor = graph.tensors[name]
        if isinstance(value, np.ndarray):
            is_followed = value.size <= MOST_VALUES and tensor.dtype in FOLLOWED_TYPES and tensor.container == "tensor"
            values = tuple(value.ravel().tolist()) if is_followed else None
            facts[name] = Fact(tensor.dtype, value.shape, values, tensor.container)
    return facts


def _partitioner_facts(graph: Graph, dimensions: InputDimensions, pins: Mapping[str, int]) -> dict[str, Fact]:
    """The inputs before any is fed: an unknown rank stays so unless an axis is pinned, and no value is known."""
    facts = _input_facts(graph, dimensions, pins)
    for name, template in dimensions.templates.items():
        if graph.tensors[name].shape is None and pins.keys().isdisjoint(template):
            facts[name] = facts[name]._replace(shape=None)
    for tensor in graph.tensors.values():
        if tensor.overridable:
            facts[tensor.id] = Fact(tensor.dtype, None if tensor.shape is None else tuple(tensor.shape))
    return facts


def _sized(tensor: Tensor, seen: Fact | None, run: Fact | None) -> Tensor:
    if run is None or tensor.role == "constant":
        return tensor
    shape = tensor.shape if seen is None else None if seen.shape is None else list(seen.shape)
    container: Any = run.container if run.dtype else tensor.container
    run_shape = static_shape(run.shape) if container in ("tensor", "optional") else None
    partial = None
    if run_shape is None and run.shape is not None:
        partial = [size if isinstance(size, int) else None for size in run.shape]
    dtype = run.dtype or tensor.dtype
    return Tensor(tensor.id, tensor.name, tensor.role, dtype, shape, run_shape, container, partial_run_shape=partial)


def _with_input_shapes(source: ModelProto, dimensions: InputDimensions, pins: Mapping[str, int]) -> ModelProto:
    proto = copy_of(source)
    for value in proto.graph.input:
        template = dimensions.templates.get(value.name, [])
        if not pins.keys().isdisjoint(template):
            sizes = element_type(value.type).shape.dim
            for axis, name in enumerate(template):
                size = sizes[axis] if axis < len(sizes) else sizes.add()
                if isinstance(name, str) and name in pins:
                    size.dim_value = pins[name]
    return proto


def _warnings(graph: Graph, run: Pass, free: list[FreeDimension]) -> list[str]:
    if not run.mismatches or not free:
        return []
    node = run.mismatches[0]
    shapes = [format_shape(run.facts[name].shape) for name in node.inputs if name in run.facts]
    sizes = listed([f"{each.name} = {each.value}" for each in free], 6)
    return [
        f"With {sizes}, {graph.label(node.id)} ({node.op_type}) gets inputs that do not fit: {listed(shapes)}. "
        "Choose other sizes with --dim, or supply real inputs with --inputs."
    ]
