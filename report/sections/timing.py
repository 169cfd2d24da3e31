"""How long a run takes, where the time goes, and its dearest kernels."""

from collections.abc import Callable, Iterable, Iterator

from ...model.units import counted, format_bytes, format_flops, format_ms, format_share, listed
from ...profiler.timing.diagnosis import busy_sentence
from ...profiler.timing.kernel_groups import leaf_kernels
from ...profiler.timing.results import (
    BOUND_TITLES,
    PART_TITLES,
    SOURCE_TITLES,
    DeviceRates,
    KernelTime,
    Latency,
    Timing,
)
from ...profiler.timing.roofline import budget_sentence
from ..document import Report, Run
from .blocks import MOST_ROWS, Fact, Facts, Section, Sentence, Table, facts, sentences

ORDER = 20

_TOO_SMALL = "its size: it is too small to fill the device"


def for_run(report: Report, run: Run) -> Iterator[Section]:
    return timed_sections(report, run, _sections)


def timed_sections(report: Report, run: Run, build: Callable[[Timing], Iterable[Section]]) -> Iterator[Section]:
    if timing := run.timing:
        for section in build(timing):
            section.title = marked(section.title, timing)
            section.detail = report.comparison is not None  # Its summary has the figures that matter there.
            yield section


def marked(title: str, timing: Timing) -> str:
    return f"{title} (emulated)" if timing.emulated else title


def measured_with(timing: Timing) -> str:
    return timing.power_mode and f"Measured with `{timing.power_mode}`."


def _sections(timing: Timing) -> Iterator[Section]:
    emulated = Sentence("These times say nothing about the real device." * timing.emulated, "note", detail=True)
    budget = Sentence("" if timing.budget_ms is None else budget_sentence(timing, timing.budget_ms))
    yield Section(
        "Latency",
        [emulated, Sentence(measured_with(timing), "note"), latency_table(timing), budget],
    )
    parts = [(PART_TITLES.get(part, part), time_ms) for part, time_ms in timing.breakdown_ms.items()]
    yield Section(
        f"Where the {format_ms(timing.median_ms)} go", [_shares("Part", parts, timing), Sentence(busy_sentence(timing))]
    )
    if timing.kernels:
        yield _dearest_kernels(timing)
    if promise := timing.promise:
        title = f"{promise.tops:g} TOPS promise {format_ms(promise.promised_ms)}; the rest goes to"
        yield Section(title, [_shares("Cause", promise.gap_ms.items(), timing)])
    rates, uncounted = _rates(timing.rates or DeviceRates()), listed(timing.uncounted_ops, 8)
    notes = sentences("note", uncounted and f"Operations were not counted for {uncounted}.", *timing.notes)
    yield Section("Measuring", [Sentence(rates and f"Measured through this provider: {rates}."), *notes])


def latencies(timing: Timing) -> dict[str, Latency]:
    ways = {"Inputs and outputs on the host": timing.host_io, "Kept on the device": timing.device_io}
    return {title: latency for title, latency in ways.items() if latency}


def latency_table(timing: Timing) -> Table:
    rows = [
        (
            title,
            *map(format_ms, (latency.median_ms, latency.uncertainty_ms, latency.p90_ms, latency.p99_ms)),
            f"{len(latency.samples_ms):,}{'' if latency.stable else ', still falling'}",
        )
        for title, latency in latencies(timing).items()
    ]
    return Table(rows, ("", "Median", "±", "p90", "p99", "Runs"), range(1, 6))


def _shares(column: str, parts: Iterable[tuple[str, float]], timing: Timing) -> Table:
    shared = [(title, time_ms, time_ms / (timing.median_ms or 1)) for title, time_ms in parts]
    rows = [(title, format_ms(time_ms), format_share(share)) for title, time_ms, share in shared]
    return Table(rows, (column, "Time", "Share"), (1, 2), [min(max(share, 0), 1) for *_, share in shared])


def _dearest_kernels(timing: Timing) -> Section:
    kernels = sorted(leaf_kernels(timing), key=lambda each: (each.source == "upper-bound", -each.time_ms))
    total_ms = _total_ms(kernels) or 1
    rows = [
        (
            each.name, each.op_type, each.device.upper(), _time(each),
            SOURCE_TITLES[each.source],
            "" if each.bytes is None else format_bytes(each.bytes), _rate(each), BOUND_TITLES.get(each.bound, ""),
            "" if each.source == "upper-bound" else format_share(each.time_ms / total_ms),
        )
        for each in kernels[:MOST_ROWS]
    ]  # fmt: skip
    columns = ("Kernel", "Op", "On", "Time", "Known by", "Bytes", "Rate", "Bound", "Share")
    table = Table(rows, columns, (3, 5, 6, 8), brief_columns=8, brief=10, total=len(kernels))
    return Section("Dearest kernels", [table, Sentence("Bytes and rates are worked out from shapes.", "note")])


def _total_ms(kernels: list[KernelTime]) -> float:
    return sum(each.time_ms for each in kernels if each.source != "upper-bound")


def _time(kernel: KernelTime) -> str:
    return "at most " * (kernel.source == "upper-bound") + format_ms(kernel.time_ms)


def _rate(kernel: KernelTime) -> str:
    if not kernel.time_ms or not kernel.is_timed:
        return ""
    if kernel.flops and kernel.bound != "memory":
        return f"{format_flops(kernel.flops / kernel.time_ms * 1000)}/s"
    return f"{format_bytes(kernel.bytes / kernel.time_ms * 1000)}/s" if kernel.bytes else ""


def kernel_times(kernels: list[KernelTime], timing: Timing) -> Section:
    """All that is known of one kernel, or the total of several."""
    title = marked("Time", timing)
    if len(kernels) != 1:
        total = Fact("Total", format_ms(_total_ms(kernels)), counted(len(kernels), "kernel"))
        return Section(title, [Facts([total] if kernels else [])])
    (kernel,) = kernels
    is_shared = len(kernel.nodes) > 1 and kernel.kind == "kernel"
    how = f"for all {len(kernel.nodes):,} nodes of its kernel, " * is_shared + SOURCE_TITLES[kernel.source]
    others = {"On the host": kernel.host_ms, "Timestamps": kernel.timestamp_ms, "In isolation": kernel.isolated_ms}
    values: dict[str, object] = {
        **{label: format_ms(time) for label, time in others.items() if time and time != kernel.time_ms},
        "Calls": kernel.calls > 1 and f"{kernel.calls:,}",
        "Cycles": kernel.cycles and f"{kernel.cycles:,}",
        "Shapes": kernel.shapes,
        "Kernel moves": kernel.bytes and f"{format_bytes(kernel.bytes)}, from shapes",
        "Bound by": _TOO_SMALL if kernel.bound == "size" else BOUND_TITLES.get(kernel.bound),
        "At the roof": kernel.roof_ms and format_ms(kernel.roof_ms),
    }
    return Section(title, [Facts([Fact("Time", _time(kernel), how)]), facts(values)])


def _rates(rates: DeviceRates) -> str:
    moving = (("memory", rates.memory_bytes), ("upload", rates.upload_bytes), ("read-back", rates.readback_bytes))
    texts = [f"{dtype} {format_flops(rate)}/s" for dtype, rate in rates.flops.items()]
    texts += [f"{title} {format_bytes(rate)}/s" for title, rate in moving if rate]
    return ", ".join(texts + ([f"launch {format_ms(rates.launch_ms)}"] if rates.launch_ms else []))
