"""How much memory a model takes: first what was measured, then the parts that follow from the file."""

from collections.abc import Iterator

from ...compiler.results import Device
from ...model.units import format_bytes, format_share
from ...profiler.timing.results import Memory, PhaseName, Timing
from ..document import Report, Run
from .blocks import UNKNOWN, Fact, Facts, Section, Table, sentences
from .timing import ORDER as TIMING_ORDER
from .timing import timed_sections

ORDER = TIMING_ORDER + 2

PHASE_TITLES: dict[PhaseName, str] = {
    "started": "Before loading",
    "loaded": "Loaded",
    "first_run": "First run",
    "steady": "Steady state",
}


def for_run(report: Report, run: Run) -> Iterator[Section]:
    return timed_sections(report, run, lambda timing: [memory_section(timing, run.device)])


def memory_section(timing: Timing, device: Device) -> Section:
    if (memory := timing.memory) is None:
        return Section("Memory", [])
    largest = [Fact("Largest", each.name, format_bytes(each.bytes), each.tensor) for each in memory.peak_tensors[:4]]
    return Section(
        "Memory",
        [
            Facts(peaks(memory)),
            _phases(memory),
            Facts(_parts(memory)),
            Facts(largest),
            *sentences("note", *_notes(memory, device != "cpu", timing.emulated)),
        ],
    )


def peaks(memory: Memory) -> list[Fact]:
    """Only what was measured."""
    found = []
    if peak := memory.device_peak_bytes:
        budget = memory.device_budget_bytes
        share = f"{format_share(peak / budget)} of its budget of {format_bytes(budget)}" if budget else ""
        found.append(Fact("Peak on the device", format_bytes(peak), share))
    if memory.host_peak_bytes:
        found.append(Fact("Peak on the host", format_bytes(memory.host_peak_bytes)))
    return found


def bytes_cell(count: int | None) -> str:
    return UNKNOWN if count is None else format_bytes(count)


def _phases(memory: Memory) -> Table:
    columns = ["Measured", "Host", "Host peak", *["Device", "Device peak"] * bool(memory.device_peak_bytes)]
    rows = [
        (
            PHASE_TITLES[each.name],
            *map(bytes_cell, (each.host_bytes, each.host_peak_bytes, each.device_bytes, each.device_peak_bytes)),
        )[: len(columns)]
        for each in memory.phases
    ]
    return Table(rows, columns, range(1, len(columns)))


def _parts(memory: Memory) -> list[Fact]:
    parts = (
        ("Weights", memory.weight_bytes, "in the file"),
        ("Tensors only", memory.peak_bytes, "the most alive at once, from shapes"),
        ("ORT's allocators", memory.allocator_peak_bytes, ""),
    )
    return [Fact(label, format_bytes(count), note) for label, count, note in parts if count]


def _notes(memory: Memory, has_device: bool, is_emulated: bool) -> Iterator[str]:
    if not memory.phases:
        yield "Memory was not measured. A process also holds the weights and the runtime."
        return
    yield "Measured in a new process that only loads and runs the model, with Python and ONNX Runtime in it."
    if not memory.device_counter:
        yield "No counter here gives the device's memory." * has_device
    elif memory.is_whole_device:
        yield f"{memory.device_counter} counts only the whole device here, so other programs can disturb its figures."
    if memory.device_counter and is_emulated:
        yield "An emulator keeps the device's memory in the host's, and a real device will differ."
