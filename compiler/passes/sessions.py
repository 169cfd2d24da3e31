"""Sessions that are made only to see their graphs, and what their logs say of the passes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from onnx import ModelProto

from ...model.errors import InputError
from ...model.graph import Graph
from ...model.protos import all_graphs
from ...model.reader import Model, describe
from ...model.shapes import sized_like
from ...model.skeleton import parse_without_weights
from ...runtime.client import ModelFile, Worker
from ...runtime.execution import send_model
from ...runtime.results import ProviderError
from ...runtime.targets import Target
from .catalogue import CAST_CLEANUP, COPIES, PRECISION_CASTS, UNIQUE_DQ

_ENTRY = re.compile(r"GraphTransformer (\S+) modified: (\d)|Running graph optimizations in loop")
_LAYOUT_DUMPS = "post_layout_transform_step_*.onnx"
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


@dataclass
class Replay:
    log: PassLog
    read: Callable[[], Graph | None] = lambda: None
    file: Path | None = None
    layouts: list[Graph] = field(default_factory=list)
    """The graph after each stage of the layout transformation."""

    @cached_property
    def graph(self) -> Graph | None:
        """None where ONNX Runtime did not save it. Some replays are wanted only for their log, or only later."""
        return self.read()

    def discard(self) -> None:
        """Folded constants can make a saved graph as large as the weights."""
        if self.file:
            self.file.unlink(missing_ok=True)
            self.file = None


class Replayer:
    """Makes the target's session with some passes off."""

    def __init__(self, model: Model, worker: Worker, target: Target, file: ModelFile | None = None) -> None:
        self._model, self.worker, self.target = model, worker, target
        self._model_file = file or send_model(worker, model.proto, model.weights_dir)

    @property
    def basic_level(self) -> str:
        return "none" if self.target.settings.level == "none" else "basic"

    def on_cpu(self, level: str, off: Iterable[str] = (), start: Path | None = None) -> Replay:
        """For the passes before partitioning, which are the same for every provider."""
        return self.replay(off, start, cpu_only=True, level=level)

    def with_layouts(self, **overrides: Any) -> Replay:
        replay = self.replay(config={"session.debug_layout_transformation": "1"}, **overrides)
        dumps = sorted(self.worker.folder.glob(_LAYOUT_DUMPS), key=lambda path: (len(path.name), path.name))
        # With subgraphs there is a round of dumps for each, and only the last has the whole graph in one state.
        replay.layouts = [
            graph for path in (dumps if len(dumps) <= 3 else dumps[-1:]) if (graph := self._reader(path)())
        ]
        for path in dumps:
            path.unlink()
        replay.discard()
        return replay

    def replay(
        self, off: Iterable[str] = (), start: Path | None = None, config: dict[str, str] | None = None, **overrides: Any
    ) -> Replay:
        """`start` is a saved graph to load in place of the model."""
        source = ModelFile(start, self._model_file.weights_dir) if start else self._model_file
        saved = self.worker.new_path(".onnx")
        session = self.worker.session(source, self.target, verbose=True, save_to=str(saved), **overrides)
        session["config"] = session["config"] | {"session.disable_prepacking": "1"} | (config or {})
        named = session["config"].get("optimization.disable_specified_optimizers", "").split(";")
        session["disabled_passes"] = sorted({*off, *(session["disabled_passes"] or named)} - {""})
        try:
            log = self.worker.call("place", "load", session=session).log
        except ProviderError as error:
            # The graph is saved before kernels are looked up, so a session that fails may have served all the same.
            if error.failure.kind != "error" or error.failure.stage == "start":
                raise
            log = error.log
        return Replay(parse_passes(log), self._reader(saved), saved if saved.exists() else None)

    def _reader(self, path: Path) -> Callable[[], Graph | None]:
        """The file may be deleted before the graph is asked for."""
        try:
            return partial(self._sized, parse_without_weights(path)[0])
        except InputError:
            return lambda: None

    def _sized(self, proto: ModelProto) -> Graph:
        results = (name for graph in all_graphs(proto.graph) for node in graph.node for name in node.output)
        is_all_known = all(name in self._model.graph.tensors for name in results if name)
        return describe(proto) if is_all_known else sized_like(proto, self._model)
