"""Runs side by side: a summary of each, and the nodes that they place differently."""

from collections.abc import Callable, Iterator
from functools import partial

from ...model.units import counted, format_bytes, format_energy, format_error, format_ms, format_share
from ...profiler.comparison.results import Cell, Comparison, Entry
from ...profiler.generation.results import Generation
from ..document import Report
from .blocks import MOST_ROWS, UNKNOWN, Section, Sentence, Table, sentences
from .generation import claims_speed, format_rate
from .targets import compares_targets

ORDER = 10

AGAINST_FIRST, AGAINST_CPU = "Against the first", "Against its own CPU run"
SUMMARY_NOTE = "Compute, bytes and tensors are worked out from shapes. Memory and energy are measured."


def for_report(report: Report) -> Iterator[Section]:
    if (comparison := report.comparison) is None:
        return
    summary = summary_table(comparison)
    headline = Sentence(comparison.text, "plain" if comparison.winner is None else "good", headline=True)
    if not compares_targets(report):  # The table of targets has said it.
        yield Section("Comparison", [summary, *sentences("note", SUMMARY_NOTE, *comparison.notes), headline])
    differing = [row for row in comparison.rows if row.differs]
    differing.sort(key=lambda row: (not any(cell and cell.wrong for cell in row.cells), None in row.cells))
    rows = [(row.name, row.op_type, *map(describe_cell, row.cells)) for row in differing[:MOST_ROWS]]
    table = Table(rows, ("Node", "Op", *summary.columns[1:]), brief=15, total=len(differing))
    yield Section(f"{counted(len(differing), 'node differs', 'nodes differ')}, of {len(comparison.rows):,}", [table])


def summary_table(comparison: Comparison) -> Table:
    """A column for each run."""
    figures: dict[str, Callable[[Entry], str]] = {
        "Evidence": lambda entry: entry.evidence or UNKNOWN,
        AGAINST_FIRST: partial(_against_first, comparison),
        AGAINST_CPU: _against_cpu,
        **_folder_figures(),
        "Weights": lambda entry: _known(entry.weight_bytes, format_bytes),
        "Compute accelerated": lambda entry: _known(entry.accelerated_share, format_share),
        "Partitions": lambda entry: _known(entry.partitions, "{:,}".format),
        "Bytes crossing": lambda entry: _known(entry.crossing_bytes, format_bytes),
        "Median latency": _latency,
        "Spread (p10–p90)": _spread,
    }
    if any(entry.generation or entry.pipeline or len(entry.stage_ms) > 1 for entry in comparison.entries):
        if all(entry.stage_ms or entry.median_ms is None for entry in comparison.entries):
            del figures["Median latency"], figures["Spread (p10–p90)"]
        stages = dict.fromkeys(title for entry in comparison.entries for title in entry.stage_ms)
        figures |= {f"One run of {title}": partial(_of_stage, title) for title in stages}
    if any(entry.device_peak_bytes for entry in comparison.entries):
        figures["Peak device memory"] = lambda entry: _known(entry.device_peak_bytes, format_bytes)
    if any(entry.host_peak_bytes for entry in comparison.entries):
        figures["Peak host memory"] = lambda entry: _known(entry.host_peak_bytes, format_bytes)
    figures["Tensors only, at most"] = lambda entry: _known(entry.peak_bytes or None, format_bytes)
    if any(entry.energy_mj for entry in comparison.entries):
        figures["Energy of a run, above idle"] = _energy
    if any(entry.power_mode for entry in comparison.entries):
        figures["Measured with"] = lambda entry: entry.power_mode
    if not any(entry.against_first for entry in comparison.entries):
        del figures[AGAINST_FIRST], figures["Weights"]
    rows = [(title, *map(figure, comparison.entries)) for title, figure in figures.items()]
    rows = [row for row in rows if set(row[1:]) != {UNKNOWN}]
    return Table(rows, ("", *(entry.label for entry in comparison.entries)))


def _folder_figures() -> dict[str, Callable[[Entry], str]]:
    def generating(figure: Callable[[Generation], str]) -> Callable[[Entry], str]:
        return lambda entry: (
            figure(entry.generation) if entry.generation and claims_speed(entry.generation) else UNKNOWN
        )

    return {
        "Same tokens as the CPU": _same_tokens,
        "First token": generating(lambda each: _known(each.first_token_ms, format_ms)),
        "Prefill, tokens/s": generating(lambda each: _known(each.prefill_tokens_per_s, format_rate)),
        "Decode, tokens/s": generating(_decode_rate),
        "Real-time factor": generating(lambda each: _known(each.real_time_factor, "{:.3g}".format)),
        "One image, a sum": _image,
    }


def _of_stage(title: str, entry: Entry) -> str:
    return _known(entry.stage_ms.get(title) if entry.evidence == "hardware" else None, format_ms)


def _same_tokens(entry: Entry) -> str:
    agreement = entry.generation and entry.generation.agreement
    return f"{agreement.same_tokens:,} of {agreement.steps:,}" if agreement else UNKNOWN


def _decode_rate(generation: Generation) -> str:
    ends = generation.decode_range_tokens_per_s if generation.repeats > 1 else None
    return _known(generation.decode_tokens_per_s, format_rate) + (
        f" ({'–'.join(map(format_rate, ends))})" if ends else ""
    )


def _image(entry: Entry) -> str:
    if not (pipeline := entry.pipeline) or pipeline.evidence != "hardware":
        return UNKNOWN
    return f"{'over ' * bool(pipeline.untimed)}{format_ms(pipeline.total_ms)} for {counted(pipeline.steps, 'step')}"


def _latency(entry: Entry) -> str:
    if entry.median_ms is None:
        return UNKNOWN
    return format_ms(entry.median_ms) + (" (emulated)" if entry.evidence == "emulated" else "")


def _energy(entry: Entry) -> str:
    return UNKNOWN if entry.energy_mj is None else f"{format_energy(entry.energy_mj)}, of {entry.energy_covers}"


def _spread(entry: Entry) -> str:
    if entry.low_ms is None or entry.high_ms is None:
        return UNKNOWN
    low, high = format_ms(entry.low_ms), format_ms(entry.high_ms)
    return f"{low.removesuffix(high[high.index(' ') :])}–{high}"


def _against_first(comparison: Comparison, entry: Entry) -> str:
    if against := entry.against_first:
        if not entry.was_held_against_first:
            return "not run"
        lost = ", channels lost" * any(each.lost_channels for each in against.outputs)
        return against.verdict + ("" if against.error is None else f" ({format_error(against.error)}{lost})")
    return "the reference" if entry is comparison.entries[0] else UNKNOWN


def _against_cpu(entry: Entry) -> str:
    if entry.failure:
        return "failed"
    if entry.accuracy is None:
        return "not run"
    is_telling = entry.error is not None and entry.accuracy != "not-comparable"
    return f"{entry.accuracy} ({format_error(entry.error)})" if is_telling else entry.accuracy


def _known(value: float | None, format: Callable[[float], str]) -> str:
    return UNKNOWN if value is None else format(value)


def describe_cell(cell: Cell | None) -> str:
    if cell is None:
        return "not in this model"
    if cell.path is None:
        return UNKNOWN
    if cell.path == "removed":
        return "folded away"
    where = (cell.device or "").upper() + ("" if cell.path == "fast" else f" {cell.path}")
    return where + (f" ({cell.cause})" if cell.cause and cell.path != "host" else "") + (", wrong" * cell.wrong)


def describe_kernel(cell: Cell | None) -> str:
    """What the node's kernel costs, and how many nodes share it."""
    if cell is None:
        return ""
    time = "" if cell.ms is None else format_ms(cell.ms)
    return time if cell.fused == 1 else f"{time} for {cell.fused:,}" if time else f"1 of {cell.fused:,} fused"
