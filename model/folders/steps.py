"""The sizes and switches of a part's inputs at one stage: from the phase, and from the parts before it."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from ..defaults import DEFAULT_NEW_TOKENS, DEFAULT_PROMPT_TOKENS
from ..dimensions import axis_name
from ..errors import InputError
from ..graph import Graph, Tensor
from ..reader import Model, Step
from ..units import counted
from .flows import is_of_encoder, names
from .reader import OpenFolder
from .results import StageName
from .tokens import special_tokens

CACHE_SWITCH = "use_cache_branch"
_TOKENS = re.compile(r"(?i)(input|position)_ids$|inputs?_embeds$|^cache_position$")
_MASK = re.compile(r"(?i)mask")
_NO_LIMIT = 2**62

Sized = Callable[[StageName], Model]
"""Gives an earlier stage with its sizes."""


@dataclass(frozen=True)
class Lengths:
    prompt: int
    """With an encoder of text, this is its input, and the decoder starts from one token."""
    new: int
    decoder_prompt: int
    max_length: int
    """The tokens that a cache is made for, where it is allocated once."""


def encodes_text(opened: OpenFolder) -> bool:
    graphs = (opened.models[p.name].graph for p in opened.info.parts if p.role == "encoder" and not p.problem)
    return any("input_ids" in names(graph, graph.inputs) for graph in graphs)


def lengths_for(opened: OpenFolder, prompt: int | None, new: int | None, max_length: int | None) -> Lengths:
    """What is not given is usual, or as much as the model takes. Raises `InputError` if it cannot take what is."""
    info, has_text_encoder = opened.info, encodes_text(opened)
    if max_length and info.context_length and max_length > info.context_length:
        raise InputError(
            f"--max-length is {max_length:,}, but this model takes {info.context_length:,} tokens at most."
        )
    if max_length and max_length < info.least_length:
        raise InputError(
            f"--max-length is {max_length:,}, but onnxruntime-genai needs at least the {info.least_length:,} tokens "
            "of this model's sliding window."
        )
    limit = max_length or min(filter(None, (info.max_length, info.context_length)), default=None)
    room = limit or _NO_LIMIT
    if has_text_encoder:
        prompt, start = _encoder_prompt(opened, prompt), 1
    else:
        follows_encoder = any(is_of_encoder(taker) for flow in info.flows for _, taker in flow.tensors)
        usual = len(special_tokens(opened).start) or 1 if follows_encoder else DEFAULT_PROMPT_TOKENS
        prompt = start = prompt or max(1, min(usual, room - new if new else room // 2))
    new = new or max(1, min(DEFAULT_NEW_TOKENS, room - start))
    if info.generates_text and start + new > room:
        cure = "Raise --max-length, or ask" if room < (info.context_length or _NO_LIMIT) else "Ask"
        asked = f"A prompt of {start:,} and {counted(new, 'new token')}"
        raise InputError(f"{asked} are more than the {room:,} that fit. {cure} for fewer.")
    return Lengths(prompt, new, start, max(limit or start + new, info.least_length))


def _encoder_prompt(opened: OpenFolder, prompt: int | None) -> int:
    """Only a table of positions is a limit. T5 has none."""
    most = opened.layout.config.count("max_position_embeddings") or _NO_LIMIT
    if prompt and prompt > most:
        raise InputError(f"The prompt has {prompt:,} tokens, but the encoder takes {most:,} at most. Ask for fewer.")
    return prompt or min(DEFAULT_PROMPT_TOKENS, most)


def step_for(opened: OpenFolder, stage: StageName, lengths: Lengths, sized: Sized) -> Step:
    name, phase = stage
    graph, step = opened.models[name].graph, Step()
    inputs = {graph.tensors[each].name: graph.tensors[each] for each in graph.inputs}
    for taker, sizes in _from_earlier_parts(opened, stage, inputs, sized):
        step.sizes.setdefault(taker, sizes)
    if opened.info.kind == "diffusion":
        if (part := opened.info.part(name)) and part.role == "denoiser" and is_guided_by_batch(opened):
            step.sizes = {each: step.sizes.get(each, {}) | {0: 2} for each in inputs}
        return step
    if phase is None:
        if encodes_text(opened):
            step.sizes |= {each: {1: lengths.prompt} for each in inputs if _TOKENS.search(each)}
            step.varying = _token_axes(inputs)
        return step
    past, new = (0, lengths.decoder_prompt) if phase == "prefill" else (lengths.decoder_prompt, 1)
    caches, states = set(opened.growing_caches(name)), _encoder_length(opened, sized)
    buffers = opened.buffers(name)
    for each, tensor in inputs.items():
        if each in caches:
            step.sizes[each] = {-2: buffers.get(each, past)}
        elif buffers and _MASK.search(each) and not is_of_encoder(each):  # A buffer's length is not that of the past.
            step.sizes[each] = {-1: past + new}
        elif _TOKENS.search(each):
            step.sizes[each] = step.sizes.get(each, {}) | {-2 if each.endswith("embeds") else -1: new}
        elif states and is_of_encoder(each):
            step.sizes.setdefault(each, {-1 if _MASK.search(each) and len(tensor.shape or ()) == 2 else -2: states})
    own = (pair for flow in opened.info.flows if flow.kind == "cache" and flow.source == name for pair in flow.tensors)
    step.caches = {present: taker for present, taker in own if taker in caches}
    pairs = [(flow, pair) for flow in opened.info.flows if flow.kind == "cache" for pair in flow.tensors]
    step.kept = {given for flow, (given, _) in pairs if flow.source == name}
    step.kept |= {taker for flow, (_, taker) in pairs if flow.target == name}
    step.kept |= {each for each in inputs if phase == "decode" and is_of_encoder(each)}
    step.varying, step.shares_cache = _token_axes(inputs, caches), opened.info.shares_cache
    if CACHE_SWITCH in inputs:
        step.values[CACHE_SWITCH] = int(phase == "decode")
    return step


def _token_axes(inputs: dict[str, Tensor], caches: Collection[str] = ()) -> set[str]:
    counting = (tensor for name, tensor in inputs.items() if name in caches or _TOKENS.search(name))
    last = {each.name: 2 if each.name in caches or each.name.endswith("embeds") else 1 for each in counting}
    return {axis_name(inputs[name], len(inputs[name].shape or "ab") - back) for name, back in last.items()}


def _from_earlier_parts(
    opened: OpenFolder, stage: StageName, inputs: dict[str, Tensor], sized: Sized
) -> Iterator[tuple[str, dict[int, int]]]:
    for flow in opened.info.flows:
        source = opened.info.part(flow.source)
        if not source or flow.target != stage[0] or flow.source == flow.target or flow.kind == "cache":
            continue
        # Latents for an image are the denoiser's to size, not the encoder's.
        if source.role == "image-encoder" or (source.phases and stage[1] not in source.phases):
            continue
        outputs = _outputs(sized((source.name, stage[1] if source.phases else None)).graph)
        for given, taker in flow.tensors:
            if (shape := outputs[given].run_shape) and len(inputs[taker].shape or ()) == len(shape):
                sizes = dict(enumerate(shape))
                if flow.kind == "steps":  # The app changes the batch on the way, and joins several texts' widths.
                    sizes = {1: shape[1]} if source.role == "text-encoder" else dict(enumerate(shape[1:], 1))
                yield taker, sizes


def _outputs(graph: Graph) -> dict[str, Tensor]:
    return {graph.tensors[each].name: graph.tensors[each] for each in graph.outputs}


def _encoder_length(opened: OpenFolder, sized: Sized) -> int | None:
    if not (part := opened.info.part("encoder")) or part.problem:
        return None
    shapes = (each.run_shape or () for each in _outputs(sized((part.name, None)).graph).values())
    return next((shape[1] for shape in shapes if len(shape) == 3), None)


def is_guided_by_batch(opened: OpenFolder) -> bool:
    """Most denoisers see each step twice, with the prompt and without. Distilled ones take the guidance as an input."""
    config = opened.layout.config
    return not (config.get("time_cond_proj_dim") or config.get("guidance_embeds"))
