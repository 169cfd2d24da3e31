"""Sessions that are made only to see their graphs, and what their logs say of the passes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from onnx import ModelProto

from ...model.errors import InputError
from ...model.graph import Graph
from ...model.protos import all_graphs
from ...model.reader import Model, describe
from ...model.shapes import sized_like
from ...runtime.session import SavedGraph, Session, WorkerFile
from ..lineage.snapshots import parse_saved
from .catalogue import CAST_CLEANUP, COPIES, PRECISION_CASTS, UNIQUE_DQ

_ENTRY = re.compile(r"GraphTransformer (\S+) modified: (\d)|Running graph optimizations in loop")
CAST_PASSES = (PRECISION_CASTS, CAST_CLEANUP)


@dataclass
class PassLog:
    """The passes that changed the graph, once for each time, and the names of all that were tried."""

    copied_dequantizers: bool = False
    basic: list[str] = field(default_factory=list)
    """Before partitioning, or as part of it."""
    extended: list[str] = field(default_factory=list)
    casts: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    """After the casts, but for the copies."""
    copies: bool = False
    tried_basic: set[str] = field(default_factory=set)
    tried_later: set[str] = field(default_factory=set)

    @property
    def fired(self) -> set[str]:
        fixed = [UNIQUE_DQ] * self.copied_dequantizers + [COPIES] * self.copies
        return {*self.basic, *self.extended, *self.casts, *self.late, *fixed}


def parse_passes(text: str) -> PassLog:
    log = PassLog()
    current = log.basic
    for index, entry in enumerate(_ENTRY.finditer(text)):
        name, changed = entry[1], entry[2] == "1"
        if name is None:
            current = log.extended if current is log.basic else current
        elif name == UNIQUE_DQ and index == 0:
            log.copied_dequantizers = changed
        elif name == COPIES:
            log.copies |= changed
        elif name in CAST_PASSES and not log.late:
            log.casts += [name] * changed
            current = log.late
        else:
            (log.tried_basic if current is log.basic else log.tried_later).add(name)
            current += [name] * changed
    return log


class Replay:
    """One session that was made to see its graph. Its file is kept only until `discard`, as it can be huge."""

    def __init__(self, log: PassLog, model: Model | None = None, saved: SavedGraph | None = None) -> None:
        self.log, self._model = log, model
        self.file = saved.file if saved else None
        self._proto = _read(self.file)
        dumps = saved.layouts if saved else []
        # With subgraphs there is a round of dumps for each, and only the last has the whole graph in one state.
        protos = map(_read, dumps if len(dumps) <= 3 else dumps[-1:])
        self.layouts = [graph for proto in protos if (graph := self._sized(proto))]
        """The graph after each stage of the layout transformation."""

    @cached_property
    def graph(self) -> Graph | None:
        """None where ONNX Runtime did not save it. Some replays are wanted only for their log, or only later."""
        return self._sized(self._proto)

    def discard(self) -> None:
        self.file = None

    def _sized(self, proto: ModelProto | None) -> Graph | None:
        if proto is None or self._model is None:
            return None
        results = (name for graph in all_graphs(proto.graph) for node in graph.node for name in node.output)
        is_all_known = all(name in self._model.graph.tensors for name in results if name)
        return describe(proto) if is_all_known else sized_like(proto, self._model)


def replay_session(
    model: Model, session: Session, off: Iterable[str] = (), start: WorkerFile | None = None, with_layouts: bool = False
) -> Replay:
    """The session with some passes off. `start` is a saved graph to load in place of the model."""
    session = session.with_changes(config={"session.disable_prepacking": "1"}, passes_off=off)
    saved = (session.with_model(start) if start else session).save_graph(with_layouts=with_layouts)
    if saved.error and (saved.error.failure.kind != "error" or saved.error.failure.stage == "start"):
        raise saved.error
    return Replay(parse_passes(saved.loaded.log), model, saved)


def _read(file: WorkerFile | None) -> ModelProto | None:
    try:
        return parse_saved(file.graph_path) if file else None
    except InputError:
        return None
