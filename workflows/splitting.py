"""Write a model as several, check them against it on the CPU, and place each."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto

from ..model.cutting import value_info_like
from ..model.errors import InputError
from ..model.graph import Graph
from ..model.naming import UniqueNames, restore_names
from ..model.reader import read_proto
from ..model.saving import save_model
from ..model.shapes import with_dimensions
from ..model.splitting import chooser, find_cuts, in_sequence, with_one_branch
from ..model.units import counted, format_error, listed
from ..profiler.accuracy.agreement import Agreement, compare_outputs
from ..profiler.accuracy.baseline import random_nodes
from ..profiler.accuracy.precision import FLOAT16, FLOAT32
from ..report.document import Report
from ..report.splitting import Part, Splitting
from ..runtime.results import MachineError, ProviderError
from ..runtime.worker.values import Values
from .analysis import Analysis
from .destinations import check_destination
from .one_stage import naming_other_parts
from .request import Observer, Request
from .runs import Workload
from .search.fidelity import seeded

_log = logging.getLogger(__name__)


def split(request: Request, observer: Observer | None = None, *, at: Sequence[str], folder: Path) -> Report:
    """The report's runs are those of the original. Nothing is written if the parts give other outputs."""
    if not at:
        raise InputError("Name a node or a tensor to split at with --at.")
    with Analysis(request, observer) as analysis:
        model = analysis.model
        if model.info.problems:
            raise InputError(model.info.problems[0])
        model.require_uncompiled("split")
        with naming_other_parts(analysis.folder):
            cuts = find_cuts(model.graph, at)
        if choice := chooser(model, cuts):
            parts = {"then": with_one_branch(model, choice, True), "else": with_one_branch(model, choice, False)}
        else:
            parts = {f"part{number}": part for number, part in enumerate(in_sequence(model, cuts), 1)}
        paths = [folder / f"{model.path.stem}.{name}.onnx" for name in parts]
        _check_folder(folder, paths, analysis.report.sources.paths)
        for target in analysis.targets:
            analysis.add_run(target).place()

        analysis.observer.progress("Checking the parts on the CPU")
        protos = list(parts.values())
        agreements, doubt = _check(analysis, protos, choice)
        error = max((each.error for each in agreements), default=None)
        if not all(each.agrees for each in agreements):
            text = f"Nothing was written: the parts' outputs are {format_error(error)} from the original's."
            analysis.report.splitting = Splitting(text, error=error)
            return analysis.report

        written = _write(analysis, protos, paths)
        if choice:
            for part, value in zip(written, ("true", "false"), strict=True):
                part.when = f"Run it where `{model.graph.tensors[choice.input[0]].name}` was {value}."
        what = "one model for each branch" if choice else f"{counted(len(written), 'part')}, to run in this order,"
        proof = doubt or f"On the CPU they give the original's outputs, with an error of {format_error(error)}."
        text = f"Wrote {what} to `{folder.absolute().name}`. {proof}{_leftovers(paths, model.path.stem)}"
        analysis.report.splitting = Splitting(text, written, None if doubt else error)
        return analysis.report


def _leftovers(paths: list[Path], stem: str) -> str:
    """An app that runs every part in the folder would run those of an earlier split too."""
    like_a_part = re.compile(rf"{re.escape(stem)}\.(part\d+|then|else)\.onnx")
    others = sorted(each for each in paths[0].parent.iterdir() if like_a_part.fullmatch(each.name))
    names = [f"`{each.name}`" for each in others if each not in paths]
    return f" The folder also has {listed(names)}, which this split does not use." if names else ""


def _check_folder(folder: Path, paths: list[Path], sources: list[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The parts go into a folder, and {folder} is a file.")
    for path in paths if folder.is_dir() else [folder]:
        check_destination(path, sources)


def _check(analysis: Analysis, parts: list[ModelProto], choice: NodeProto | None) -> tuple[list[Agreement], str]:
    """How the parts agree with the original, and what could not be checked, in words."""
    model, graph, feeds = analysis.model, analysis.model.graph, analysis.workload.feeds
    # Without fusions, where the model is cut makes no difference to the arithmetic.
    session = analysis.cpu_session().with_changes(level="none")
    session = session.with_model(seeded(model)) if random_nodes(graph) else session
    has_halves = any(tensor.dtype in ("float16", "bfloat16") for tensor in graph.tensors.values())
    trials = [(parts, feeds)]
    if choice:
        condition = choice.input[0]
        trials = [([part], feeds | {condition: np.full_like(feeds[condition], part is parts[0])}) for part in parts]
    agreements, doubt = [], ""
    for chain, inputs in trials:
        try:
            expected = session.run(inputs)
        except ProviderError as error:
            _log.info("The original did not run: %s", error)
            who = "One branch was" if choice and not doubt else "They were"
            doubt = f"{who} not checked: the original fails on the CPU with these inputs. Supply others with --inputs."
            continue
        values = dict(inputs)
        try:
            for part in chain:
                _declare_from(values, part)
                values |= session.with_model(seeded(model, part)).run(values)
                _declare_from(values, part)
        except ProviderError as error:
            raise InputError(f"The model cannot be split there, because a part does not run. {error}") from error
        agreements.append(compare_outputs(expected, values, FLOAT16 if has_halves else FLOAT32))
    if random_nodes(graph) and not all(each.agrees for each in agreements):  # Not every operator takes a seed.
        return [], doubt or "They run, but the model draws random numbers, so their outputs could not be checked."
    return agreements, doubt


def _declare_from(values: Values, part: ModelProto) -> None:
    """A model's inputs and outputs need a type and a rank, which shape inference may not have found."""
    for declared in (*part.graph.input, *part.graph.output):
        is_known = declared.type.tensor_type.HasField("shape") or declared.type.HasField("sequence_type")
        if not is_known and isinstance(value := values.get(declared.name), np.ndarray):
            declared.CopyFrom(value_info_like(declared.name, value))


def _write(analysis: Analysis, protos: list[ModelProto], paths: list[Path]) -> list[Part]:
    model = analysis.model
    named = _with_distinct_names(model.graph, protos)
    model.require_unchanged()
    try:
        paths[0].parent.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {paths[0].parent}: {error.strerror or error}.") from error
    parts = []
    for proto, path in zip(protos, paths, strict=True):
        analysis.observer.progress(f"Writing {path.name}")
        restore_names(proto, named)
        save_model(proto, model.weights_dir, path)
        stored = {each.name for each in proto.graph.initializer}
        inputs = [value.name for value in proto.graph.input if value.name not in stored]
        work = sum(node.op_type != "Constant" for node in proto.graph.node)
        parts.append(Part(path.name, work, inputs, [value.name for value in proto.graph.output]))
    for proto, part in zip(protos, parts, strict=True):
        workload = Workload(with_dimensions(read_proto(proto, model), {}), {}, analysis.request.seed)
        for target in analysis.targets:
            try:
                verdict = analysis.side_run(target, workload).place().result.verdict
                part.verdicts[target.spec] = verdict.text if verdict else ""
            except MachineError as error:  # The parts are written, and the report must say so.
                analysis.note_stop(error)
    return parts


def _with_distinct_names(graph: Graph, parts: list[ModelProto]) -> Graph:
    """Calls of one function repeat its names, and what is handed over must have the same one in every part."""
    handed = (value.name for part in parts for value in part.graph.output)
    unique, tensors = UniqueNames(), dict(graph.tensors)
    for name in dict.fromkeys([*graph.inputs, *graph.outputs, *handed]):
        tensors[name] = replace(tensors[name], name=unique.claim(tensors[name].name or name))
    return replace(graph, tensors=tensors)
