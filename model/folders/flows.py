"""Which output of a part feeds which input of a later part, or of its own next step."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from ..graph import Graph
from .layout import Layout
from .results import Flow, Part

_PRESENT = re.compile(r"(?i)^present(_key_values)?")
_PAST_NAMES = ("past_key_values", "past")
_CROSS_ATTENTION = re.compile(r"(?i)encoder|cross")
_LATENTS = ("sample", "hidden_states", "latent_sample")
_TEXT_STATES, _POOLED_TEXT = "encoder_hidden_states", "text_embeds"


def is_of_encoder(name: str) -> bool:
    """Whether a cache or a mask is about the encoder's states, and so does not grow."""
    return bool(_CROSS_ATTENTION.search(name))


def names(graph: Graph, ids: Sequence[str]) -> list[str]:
    return [graph.tensors[each].name for each in ids]


def find_flows(layout: Layout, graphs: Mapping[str, Graph]) -> list[Flow]:
    parts = [part for part in layout.folder.parts if part.name in graphs]
    finder = _pipeline_flows if layout.folder.kind == "diffusion" else _text_flows
    return [flow for flow in finder(layout, parts, graphs) if flow.tensors]


def _text_flows(layout: Layout, parts: list[Part], graphs: Mapping[str, Graph]) -> Iterator[Flow]:
    fed: set[tuple[str, str]] = set()
    # The nearest earlier part that gives a value is its source.
    pairs = sorted(combinations(parts, 2), key=lambda pair: (parts.index(pair[1]), -parts.index(pair[0])))
    for source, target in (*pairs, *((part, part) for part in parts)):
        outputs = names(graphs[source.name], graphs[source.name].outputs)
        inputs = set(names(graphs[target.name], graphs[target.name].inputs))
        caches = [(name, taker) for name in outputs for taker in _cache_takers(name, layout) if taker in inputs]
        if source is not target or source.phases != ["prefill"]:
            yield Flow(source.name, target.name, "cache", caches)
        if source is not target and (not source.phases or set(source.phases) & set(target.phases)):
            takers = ((name, taker) for name in outputs for taker in (name, *_renamed(name, layout.renames)))
            values = {taker: name for name, taker in takers if taker in inputs and (target.name, taker) not in fed}
            fed |= {(target.name, taker) for taker in values}
            yield Flow(source.name, target.name, "values", [(name, taker) for taker, name in values.items()])


def _cache_takers(name: str, layout: Layout) -> list[str]:
    usual = [_PRESENT.sub(past, name) for past in _PAST_NAMES] if _PRESENT.match(name) else []
    return list(dict.fromkeys([*_renamed(name, layout.caches), *usual]))


def _renamed(name: str, patterns: Sequence[tuple[str, str]]) -> Iterator[str]:
    for given, taken in patterns:
        before, mark, after = given.partition("%d")
        layer = name.removeprefix(before).removesuffix(after)
        if name == given or (mark and layer.isdecimal() and name == before + layer + after):
            yield taken.replace("%d", layer)


def _pipeline_flows(layout: Layout, parts: list[Part], graphs: Mapping[str, Graph]) -> Iterator[Flow]:
    def flow(source: Part, target: Part, takers: Sequence[str], is_direct: bool = False) -> Flow:
        given, taken = graphs[source.name], graphs[target.name]
        # An encoder of text may give its pooled output first.
        outputs = sorted(given.outputs, key=lambda each: len(given.tensors[each].shape or "any") < 3)
        inputs = [name for name in names(taken, taken.inputs) if name in takers]
        tensors = list(zip(names(given, outputs[:1]), inputs, strict=False))
        if all(_POOLED_TEXT in each for each in (names(given, given.outputs), names(taken, taken.inputs))):
            tensors += [(_POOLED_TEXT, _POOLED_TEXT)]
        return Flow(source.name, target.name, "values" if is_direct else "steps", tensors)

    encoders = [part for part in parts if part.role == "text-encoder"]
    for denoiser in (part for part in parts if part.role == "denoiser"):
        # The app joins what several encoders give.
        yield from (flow(each, denoiser, [_TEXT_STATES], len(encoders) == 1) for each in encoders)
        yield from (flow(each, denoiser, _LATENTS) for each in parts if each.role == "image-encoder")
        yield flow(denoiser, denoiser, _LATENTS)
        yield from (flow(denoiser, each, _LATENTS) for each in parts if each.role == "image-decoder")
