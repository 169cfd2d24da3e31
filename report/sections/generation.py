"""How fast a folder's language model generates, and what it holds meanwhile."""

import statistics
from collections.abc import Iterator

from ...model.units import counted, format_bytes, format_ms, format_share
from ...profiler.generation.results import Generation
from ...runtime.results import labelled
from ..document import Report
from .blocks import UNKNOWN, Code, Section, Sentence, Table, sentences
from .placement import at_fault

ORDER = 5

PHASE_TITLES = {"loaded": "Loaded", "prefill": "After the first token", "decode": "After the last"}
_LEAST_TOKENS_FOR_A_TREND = 16
_NEAR_THE_LIMIT = 0.6
_OWN_LOOP = "The loop is onnxscope's own. An app's loop may be faster or slower."


def for_report(report: Report) -> Iterator[Section]:
    for generation in report.generations or ():
        section = generation_section(generation)
        is_routine = not generation.error and (generation.first_token_ms or generation.evidence != "hardware")
        section.detail = bool(report.comparison and is_routine)  # Its summary has the main figures.
        yield section


def generation_section(generation: Generation) -> Section:
    error = generation.error
    blocks = [
        generation_headline(generation),
        *sentences("plain", at_fault(error) if error else ""),
        *sentences("advice", error.blame_reason if error else ""),
        Code(error.detail if error else "", detail=True),
        *agreement_sentences(generation),
        Table(_times(generation) if claims_speed(generation) else [], ("", "Measured", "Note"), figures=(1,)),
        *sentences("plain", limit_text(generation)),
        _memory(generation),
        *sentences("note", method_text(generation), *generation.notes),
    ]
    title = f"Generating on {labelled(generation.title, generation.provider)}"
    return Section(title, blocks, generation.evidence or "")


def claims_speed(generation: Generation) -> bool:
    return generation.evidence == "hardware" and generation.first_token_ms is not None


def generation_headline(generation: Generation) -> Sentence:
    if generation.error:
        return Sentence(generation.error.message, "bad", headline=True)
    if generation.first_token_ms is None:
        return Sentence("Nothing was generated.", "note", headline=True)
    if not claims_speed(generation):
        return Sentence("It generates. The device is emulated, so its speed is not known.", headline=True)
    rate = generation.decode_tokens_per_s
    later = f", then {format_rate(rate)} tokens a second" if rate else ""
    return Sentence(f"The first token takes {format_ms(generation.first_token_ms)}{later}.", headline=True)


def agreement_sentences(generation: Generation) -> list[Sentence]:
    if not (agreement := generation.agreement):
        return []
    tone = "good" if agreement.verdict == "match" else "bad"
    return [*sentences(tone, agreement.text), *sentences("advice", agreement.advice)]


def format_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 99.95 else f"{rate:.3g}"


def limit_text(generation: Generation) -> str:
    rate, limit = generation.decode_tokens_per_s, generation.decode_limit_tokens_per_s
    if not (rate and limit and generation.decode_bytes and generation.bandwidth_bytes):
        return ""
    allows = (
        f"Each token reads {format_bytes(generation.decode_bytes)} of weights and cache. At the "
        f"{format_bytes(generation.bandwidth_bytes)}/s measured here, that allows {format_rate(limit)} tokens a second"
    )
    if rate > limit:
        doubt = "the test also writes, which is slower than reading, and the processor's own caches may help"
        return f"{allows}. Decoding is faster, so that is no limit here: {doubt}."
    cure = ", so smaller weights would help most" * (rate > limit * _NEAR_THE_LIMIT)
    return f"{allows}. Decoding reaches {format_share(rate / limit)} of that{cure}."


def method_text(generation: Generation) -> str:
    if generation.first_token_ms is None:
        return ""
    repeats = f"Medians of {counted(generation.repeats, 'generation')}" if generation.repeats > 1 else "One generation"
    text = f"{repeats} of {counted(generation.new_tokens, 'token')} after a prompt of {generation.prompt_tokens:,}"
    text += ", straight after loading" * (claims_speed(generation) and not generation.repeats)
    if generation.engine == "onnxscope":
        return f"{text}. {_OWN_LOOP}"
    return f"{text}, by {generation.engine} {generation.engine_version} with max_length {generation.max_length or 0:,}."


def _times(generation: Generation) -> list[tuple[str, str, str]]:
    def time(label: str, milliseconds: float | None, note: str = "") -> list[tuple[str, str, str]]:
        return [] if milliseconds is None else [(label, format_ms(milliseconds), note)]

    def rate(label: str, tokens_per_s: float | None, note: str = "") -> list[tuple[str, str, str]]:
        return [(label, f"{format_rate(tokens_per_s)} tokens/s", note)] if tokens_per_s else []

    is_repeated = generation.repeats > 1
    firsts, rates = generation.first_token_range_ms or (), generation.decode_range_tokens_per_s or ()
    is_derived = generation.engine != "onnxscope"
    encoder = "worked out: the first token's time less a later one's" if is_derived else "part of the first token's"
    rows = [
        *time("Load", generation.load_ms),
        *time("New generator", generation.setup_ms, "once for each prompt, before the first token's time"),
        *time("Encoder", generation.encoder_ms, encoder),
        *time("First token", generation.first_token_ms, " to ".join(map(format_ms, firsts)) * is_repeated),
        *time("First token, cold", generation.cold_first_token_ms if generation.repeats else None, "after loading"),
        *rate("Prefill", generation.prefill_tokens_per_s),
        *rate("Decode", generation.decode_tokens_per_s, " to ".join(map(format_rate, rates)) * is_repeated),
    ]
    if len(times := generation.token_ms) >= _LEAST_TOKENS_FOR_A_TREND:
        quarter = len(times) // 4
        rows += time("An early token", statistics.median(times[:quarter]), f"the first {quarter:,}")
        rows += time("A late token", statistics.median(times[-quarter:]), f"the last {quarter:,}")
    if factor := generation.real_time_factor:
        rows.append(("Real-time factor", f"{factor:.3g}", f"for {generation.sound_s or 0:g} s of sound"))
    return rows


def _memory(generation: Generation) -> Table:
    sides = {
        "Host": [each.host_bytes for each in generation.memory],
        "Device": [each.device_bytes for each in generation.memory],
    }
    sides = {title: sizes for title, sizes in sides.items() if any(sizes)}
    rows = [(title, *(UNKNOWN if x is None else format_bytes(x) for x in sizes)) for title, sizes in sides.items()]
    titles = [PHASE_TITLES[each.phase] for each in generation.memory]
    return Table(rows, ("Memory, measured", *titles), figures=range(1, len(titles) + 1))
