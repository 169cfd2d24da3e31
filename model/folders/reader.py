"""Opening a folder: each of its parts that can be read, and what flows between them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files import reading
from ..graph import Node
from ..reader import Model, read_model
from ..sniffing import require_file
from ..units import listed
from . import diffusion, genai, optimum
from .flows import find_flows, is_of_encoder, names
from .layout import Layout, models_in
from .results import Folder, Part, Phase, StageName

_LAYOUTS = (genai, diffusion, optimum)
_MAIN_ROLES = ("decoder", "denoiser")
_CAUSAL_ARCHITECTURES = ("ForCausalLM", "LMHeadModel")
_BOTH_PHASES: list[Phase] = ["prefill", "decode"]
_WINDOW_SLACK = 16  # What onnxruntime-genai adds on the CPU.


@dataclass
class OpenFolder:
    path: Path
    layout: Layout
    models: dict[str, Model]
    """By part, as they were read. A part that has a problem is not among them."""

    @property
    def info(self) -> Folder:
        return self.layout.folder

    @property
    def files(self) -> list[Path]:
        """All that belongs to it: models, weights, configs and tokenizers, but not the unused models."""
        folders = dict.fromkeys([self.path, *(self.path / each for each in self._subfolders())])
        unused = tuple(str(self.path / each) for each in self.info.unused)  # Their weights' names begin alike.
        others = (each for folder in folders for each in sorted(folder.iterdir()) if not each.name.startswith("."))
        return [each for each in others if os.path.isfile(each) and not str(each).startswith(unused)]

    def _subfolders(self) -> list[Path]:
        if self.info.kind == "diffusion":
            return [Path(each.name) for each in self.path.iterdir() if each.is_dir() and not each.name.startswith(".")]
        places = (Path(part.file).parent for part in self.info.parts if not part.problem)
        return [each for each in places if not (each.anchor or ".." in each.parts)]

    def growing_caches(self, part: str) -> list[str]:
        """The names of the part's inputs that hold the tokens so far."""
        flows = (flow for flow in self.info.flows if flow.kind == "cache" and flow.target == part)
        return list(dict.fromkeys(taker for flow in flows for _, taker in flow.tensors if not is_of_encoder(taker)))

    def buffers(self, part: str) -> dict[str, int]:
        """Those of its caches that attention fills in place, and that keep one length, with that length."""
        return {name: length for name, length, _ in _buffers(self, part)}

    def choose(self, part: str = "", phase: Phase | None = None) -> list[StageName]:
        """The stages that fit, in the order in which they run."""
        info = self.info
        named, parts = info.part(part), listed([each.name for each in info.parts], 9)
        if part and not named:
            raise InputError(f"{info.name} has no part called {part}. It has {parts}.")
        if named and named.problem:
            raise InputError(f"The part {part} cannot be opened. {named.problem}")
        found = [each for each in info.stages if part in ("", each[0]) and phase in (None, each[1])]
        if not found:
            raise InputError(f"{f'The part {part}' if part else info.name} has no {phase} phase. Leave out --phase.")
        return found

    def main_stage(self, stages: list[StageName]) -> StageName:
        """Where most of the time goes: the largest part that runs again and again."""
        parts = {part.name: part for part in self.info.parts}
        return max(
            stages,
            key=lambda stage: (parts[stage[0]].role in _MAIN_ROLES, stage[1] == "decode", parts[stage[0]].nodes),
        )


def open_folder(path: Path, is_trusted: bool = False) -> OpenFolder:
    """What is wrong with a part or a config is in the folder's `problems`, unless nothing at all can be opened."""
    path = Path(os.path.abspath(path))
    with reading(path):
        layout = next(filter(None, (each.read_layout(path, is_trusted) for each in _LAYOUTS)), None)
    if layout is None or not layout.folder.parts:
        require_file(path)  # It says what a folder holds.
        raise InputError(f"{path} holds no model.")
    folder = layout.folder
    models = {part.name: model for part in folder.parts if (model := _read_part(path, part))}
    folder.problems += [f"`{part.name}`: {part.problem}" for part in folder.parts if part.problem]
    if not models:
        raise InputError(f"No part of {folder.name} can be opened. {' '.join(folder.problems)}".replace("`", ""))
    folder.flows = find_flows(layout, {name: model.graph for name, model in models.items()})
    opened = OpenFolder(path, layout, models)
    for part in (part for part in folder.parts if part.name in models and not part.phases):
        _settle_role(part, opened)
    _settle_lengths(opened)
    with reading(path):
        used = {model.path for model in models.values()} | {path / part.file for part in folder.parts}
        places = dict.fromkeys(each.parent for each in used if each.parent.is_dir() and path in each.parents)
        unused = (each for place in places for each in models_in(place) if each not in used)
        folder.unused = sorted(each.relative_to(path).as_posix() for each in unused)
    return opened


def _settle_lengths(opened: OpenFolder) -> None:
    folder, buffers = opened.info, [each for part in opened.models for each in _buffers(opened, part)]
    if folder.kind == "genai":
        folder.least_length = max((window for _, _, window in buffers), default=0)
        least, most, length = folder.least_length, folder.context_length, folder.max_length
        if length and not least <= length <= (most or length):
            cure = f"Raise that to the sliding window's {least:,}" if length < least else f"Lower that to {most:,}"
            folder.refusals.append(f"Its `max_length` is {length:,}. {cure}.")
    if limits := [length for _, length, window in buffers if not window]:
        folder.context_length = min(filter(None, (*limits, folder.context_length)))


def _buffers(opened: OpenFolder, part: str) -> Iterator[tuple[str, int, int]]:
    """Each with its length, and the tokens that it keeps if it is a window that slides over a longer text."""
    graph, caches = opened.models[part].graph, set(opened.growing_caches(part))
    for tensor in (each for each in map(graph.tensors.__getitem__, graph.inputs) if each.name in caches):
        readers = list(graph.consumers.get(tensor.id, ()))
        if {node.op_type for node in readers} == {"GroupQueryAttention"} and len(shape := tensor.shape or []) == 4:
            window = _window(readers[0])
            if length := (shape[2] if isinstance(shape[2], int) else window and window + _WINDOW_SLACK):
                yield tensor.name, length, window


def _window(attention: Node) -> int:
    size = attention.attributes.get("sliding_window_cache") and attention.attributes.get("local_window_size")
    return max(size, 0) if isinstance(size, int) else 0


def _read_part(path: Path, part: Part) -> Model | None:
    if not part.problem and not os.path.lexists(path / part.file):
        part.problem = f"{part.file} is missing. Download or export the folder again."
    if part.problem:
        return None
    try:
        model = read_model(path / part.file)
    except InputError as error:
        part.problem = str(error).replace(f"{path}{os.sep}", "")
        return None
    part.nodes, part.weight_bytes = len(model.graph.nodes), model.info.weight_bytes
    return model


def _settle_role(part: Part, opened: OpenFolder) -> None:
    """For a part whose name says nothing: it is a decoder if it has a cache, or the config says that it is one."""
    if part.role not in ("model", "decoder") or opened.info.kind == "diffusion":
        return
    graph = opened.models[part.name].graph
    architectures = opened.layout.config.get("architectures")
    is_causal = isinstance(architectures, list) and any(str(x).endswith(_CAUSAL_ARCHITECTURES) for x in architectures)
    if opened.growing_caches(part.name):
        part.role, part.phases = "decoder", [*_BOTH_PHASES]
    elif is_causal and "logits" in names(graph, graph.outputs):
        part.role, part.phases = "decoder", ["prefill"]
    if part.role == "decoder" and part.name == "model" and not opened.info.part("decoder"):
        opened.models["decoder"] = opened.models.pop(part.name)
        for flow in opened.info.flows:
            flow.source, flow.target = ("decoder" if end == part.name else end for end in (flow.source, flow.target))
        part.name = "decoder"
