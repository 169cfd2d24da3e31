"""What an app meets besides the latency of a tight loop: its start, pauses, energy and changing sizes."""

from collections.abc import Iterator

from ...model.units import format_energy, format_ms, format_sizes
from ...profiler.timing.results import Timing
from ..document import Report, Run
from .blocks import UNKNOWN, Fact, Facts, Section, Table, sentences
from .memory import bytes_cell
from .timing import ORDER as TIMING_ORDER
from .timing import timed_sections

ORDER = TIMING_ORDER + 1


def for_run(report: Report, run: Run) -> Iterator[Section]:
    return timed_sections(report, run, lambda timing: [in_an_app(timing), sizes_section(timing)])


def in_an_app(timing: Timing) -> Section:
    return Section("In an app", [Facts([fact]) for fact in app_facts(timing)])


def app_facts(timing: Timing) -> Iterator[Fact]:
    if start := timing.cold_start:
        parts = {"import": start.import_ms, "session creation": start.creation_ms, "first run": start.first_run_ms}
        note = ", ".join(f"{title} {format_ms(time_ms)}" for title, time_ms in parts.items())
        yield Fact("Cold start to the first result", format_ms(start.total_ms), note)
    else:
        times = {"Session creation": timing.creation_ms, "First run": timing.first_run_ms}
        yield from (Fact(title, format_ms(time_ms)) for title, time_ms in times.items() if time_ms is not None)
    if paused := timing.paused:
        title, note = f"After a pause of {format_ms(paused.pause_ms)}", f"{format_ms(paused.unpaused_ms)} without"
        yield Fact(title, format_ms(paused.latency.median_ms), note)
    if timing.new_shape_ms is not None:
        yield Fact("First run at a new size", format_ms(timing.new_shape_ms))
    if timing.energy_mj is not None and (energy := timing.energy):
        note = f"{energy.covers} draws {energy.running_watts:.3g} W, and {energy.idle_watts:.3g} W when idle"
        yield Fact("Energy of a run, above idle", format_energy(timing.energy_mj), note)


def sizes_section(timing: Timing) -> Section:
    if not timing.sizes:
        return Section("Sizes", [])
    has_device = any(each.device_bytes for each in timing.sizes)
    columns = ["Size", "First run", "Median", "Host", *["Device"] * has_device]
    rows = [
        (
            format_sizes(each.sizes),
            *(UNKNOWN if time_ms is None else format_ms(time_ms) for time_ms in (each.first_run_ms, each.median_ms)),
            *map(bytes_cell, (each.host_bytes, each.device_bytes)),
        )[: len(columns)]
        for each in timing.sizes
    ]
    failures = (f"At `{format_sizes(each.sizes)}`: {each.failure}" for each in timing.sizes if each.failure)
    note = "One session ran these in turn, from a cold start. Its memory includes what earlier sizes left."
    table = Table(rows, columns, range(1, len(columns)))
    return Section("Sizes", [table, *sentences("warning", *failures), *sentences("note", note)])
