"""What goes wrong for the app that runs a folder, although each of its models is sound."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...compiler.causes.generating import FIXED_CACHE_ADVICE
from ...compiler.results import CACHE_GROWS, CONFIG_ON_CPU, OTHER_PROVIDER, Finding
from ...model.configs import Config
from ...model.folders.genai import beams_forbid_sharing
from ...model.folders.genai_options import options_of
from ...model.folders.results import GENAI_CONFIG, Folder, Part
from ...model.graph import Node
from ...model.operators import TENSOR_SHAPE_READERS
from ...model.reader import Model
from ...model.units import counted, format_bytes, listed
from ...report.document import Run
from ...runtime.providers import real_provider
from ...runtime.providers.base import Provider
from ..runs import LiveRun
from .settings import name_in

WHOLE_CONTEXT, NOT_SHARED, THROUGH_HOST = "cache-for-whole-context", "cache-not-shared", "cache-through-host"
REFUSED = "config-refused"

_USUAL_LENGTH = 2048
_IN_PLACE_OPS = ("GroupQueryAttention", "SparseAttention", "PagedAttention")
# A cache of more than this share of the weights is worth a warning.
_LARGE_SHARE = 0.5


def can_share_cache(model: Model) -> bool:
    """Only these operators take the length of the past from an input, and not from the cache's shape."""
    readers = _cache_readers(model)
    return bool(readers) and all(node.op_type in _IN_PLACE_OPS for node in readers)


def _cache_readers(model: Model) -> list[Node]:
    graph, pasts = model.graph, set(model.step.caches.values())
    inputs = (each for each in graph.inputs if graph.tensors[each].name in pasts)
    return list({node.id: node for each in inputs for node in graph.consumers.get(each, ())}.values())


@dataclass(frozen=True)
class Traps:
    folder: Folder
    config: Config
    part: Part
    is_length_given: bool = False
    """The user has said how many tokens the cache is for."""

    def find(self, live: LiveRun) -> list[Finding]:
        run, model, provider = live.result, live.model, real_provider(live.target.provider)
        is_genai = self.folder.kind == "genai" and bool(self.config.content)
        found = [*self._provider(run, model, provider)] if is_genai else []
        if self.folder.refusals and (run.part, run.phase) == self.folder.stages[-1]:
            text = f"onnxruntime-genai refuses {GENAI_CONFIG} as it is saved, so an app could not generate."
            found.append(_finding(REFUSED, text, " ".join(self.folder.refusals)))
        if model.step.caches and any(each.grows and not each.pinned for each in model.info.dimensions):
            found += self._growing(run, model, provider)
            found += self._unshared(run, model, provider) if is_genai else ()
            if run.phase == "decode":
                found += self._whole_context() if is_genai else ()
                found += self._through_host(run, model, provider) if run.device != "cpu" and run.summary else ()
        return found

    def _provider(self, run: Run, model: Model, provider: Provider) -> Iterator[Finding]:
        options, title = options_of(self.config, self.part), "the CPU" if provider.title == "CPU" else provider.title
        is_half = any(model.graph.tensors[each].dtype in ("float16", "bfloat16") for each in model.graph.outputs)
        cure = f"Name `{provider.genai_name}` in its `provider_options`, or append that provider in the app."
        cure += " `onnxscope fix` writes a folder that names it, if the model runs there."
        if name_in(options, provider) is not None:
            if not options.providers and is_half and not options.is_meant_for_cpu:
                text = (
                    f"{GENAI_CONFIG} names no provider, so the app runs on the CPU, although the model is in 16-bit "
                    "floats, as one for a GPU is."
                )
                advice = "Give the GPU's provider to `onnxscope fix` with -p, or build the model for the CPU."
                yield _finding(CONFIG_ON_CPU, text, advice)
        elif options.is_meant_for_cpu:
            text = f"{GENAI_CONFIG} keeps this part on the CPU, so the app does not run it on {title}."
            yield Finding(CONFIG_ON_CPU, CONFIG_ON_CPU, text, "Its maker may have had a reason.", "note")
        elif all(name.lower() == "cpu" for name in options.providers):
            text = f"{GENAI_CONFIG} names no accelerator, so the app silently runs on the CPU, and not on {title}."
            yield _finding(CONFIG_ON_CPU, text, cure)
        else:
            named = listed([f"`{name}`" for name in options.providers])
            text = f"This folder was built for {named}, and its config has the app use that, not {title}."
            advice = "Its types and operators suit that provider, so a folder built for this one may do better."
            cure = "`onnxscope fix` writes one whose config names none." if provider.device == "cpu" else cure
            yield _finding(OTHER_PROVIDER, text, f"{advice} {cure}")

    def _growing(self, run: Run, model: Model, provider: Provider) -> Iterator[Finding]:
        """Where the model loads, a cause says this."""
        if provider.needs_static_shapes and run.error and run.error.stage == "load" and not model.info.compiled_for:
            text = f"The cache grows with every token, and {provider.title} needs fixed shapes."
            nodes = [node.id for node in _cache_readers(model)]
            yield _finding(CACHE_GROWS, text, FIXED_CACHE_ADVICE, nodes)

    def _unshared(self, run: Run, model: Model, provider: Provider) -> Iterator[Finding]:
        if self.folder.shares_cache:
            return
        may_share, readers = can_share_cache(model), _cache_readers(model)
        has_beams = beams_forbid_sharing(self.config)
        switch = "`num_beams` is above 1" if has_beams else "`past_present_share_buffer` is off"
        cure = (
            "Set `num_beams` to 1, with `past_present_share_buffer` on."
            if has_beams
            else "Set it to true: `onnxscope fix` does."
        )
        finding = _finding(NOT_SHARED, f"{switch}, so every token allocates the cache anew and copies it.", cure)
        if provider.captures(run.settings.options):
            finding.text = f"The app cannot generate: graph capture needs a shared cache, and {switch}."
            finding.advice = cure if may_share else "Its attention cannot share one. `onnxscope fix` turns capture off."
            finding.severity = "error"
        elif in_place := [node for node in readers if node.op_type in provider.in_place_caches]:
            finding.text = f"{in_place[0].op_type} is right on {provider.title} only with a shared cache, and {switch}."
            finding.severity, finding.nodes = "error", [node.id for node in in_place]
        elif not may_share or has_beams or run.phase != "decode":
            return
        else:
            finding.advice = "Turn it on, with a `max_length` to suit: `onnxscope fix --max-length N` does."
        yield finding

    def _whole_context(self) -> Iterator[Finding]:
        folder = self.folder
        length, per_token = folder.max_length, folder.beams * (folder.cache_bytes_per_token or 0)
        if not (folder.shares_cache and length and per_token) or self.is_length_given:
            return
        if length < (folder.context_length or length):
            return
        size, shorter = length * per_token, max(min(_USUAL_LENGTH, length // 4), folder.least_length, 1)
        if shorter >= length:
            return
        weights = sum(part.weight_bytes for part in folder.parts)
        text = (
            f"The cache is allocated for the whole context of {length:,} tokens, however short the text: "
            f"{format_bytes(size)}, beside {format_bytes(weights)} of weights."
        )
        advice = (
            f"Set `max_length` to what the app needs. `onnxscope fix --max-length {shorter}` does, and it then takes "
            f"{format_bytes(shorter * per_token)}."
        )
        severity = "warning" if size > _LARGE_SHARE * weights else "note"
        yield Finding(WHOLE_CONTEXT, WHOLE_CONTEXT, text, advice, severity, bytes=size)

    def _through_host(self, run: Run, model: Model, provider: Provider) -> Iterator[Finding]:
        graph, device, is_genai = model.graph, run.device.upper(), self.folder.kind == "genai"
        places = {node.id: node.device for node in run.nodes}
        readers = [node for node in _cache_readers(model) if places[node.id]]
        on_cpu = [node for node in readers if places[node.id] == "cpu" and node.op_type not in TENSOR_SHAPE_READERS]
        if not any(places[node.id] == run.device for node in readers) and (not is_genai or provider.compiles):
            return  # It never leaves the host.
        per_token = self.folder.beams * (self.folder.cache_bytes_per_token or 0)
        size = f", {format_bytes(per_token * 1000)} for each 1,000 tokens that it has room for" * bool(per_token)
        copies = f"every token copies the cache to the {device} and back{size}"
        key, _, value = provider.genai_device_cache.partition("=")
        if on_cpu:
            who = f"{on_cpu[0].op_type} `{graph.label(on_cpu[0].id)}`"
            who += f" and {counted(len(on_cpu) - 1, 'other node')}" * bool(on_cpu[1:])
            text = f"The CPU reads the cache, in {who}, so every token copies it through the host{size}."
            advice = f"Cure the cause that keeps them off the {device}, or build the model for this provider."
            yield _finding(THROUGH_HOST, text, advice, [node.id for node in on_cpu])
        elif is_genai and key and run.settings.options.get(key) != value:
            text = f"onnxruntime-genai keeps the cache in the host's memory here, so {copies}."
            yield _finding(THROUGH_HOST, text, f"Add `{key}`: `{value}` to the config's provider options.")
        elif not is_genai:
            text = f"If the app feeds each `present` back as an array, {copies}."
            advice = f"Keep them on the {device} with I/O binding, as Optimum's `use_io_binding` does."
            yield Finding(THROUGH_HOST, THROUGH_HOST, text, advice, "note")


def _finding(code: str, text: str, advice: str, nodes: list[str] | None = None) -> Finding:
    return Finding(code, code, text, advice, nodes=nodes or [])
