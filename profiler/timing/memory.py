"""Memory over a run: traffic and live tensors from shapes, and the allocator's own figures."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ...compiler.lineage.names import in_file_names, nodes_named_in
from ...model.graph import Graph, Node
from ...model.operators import VIEW_OPS
from .kernels import KernelTable
from .ort_profile import ProfiledRun
from .results import LiveTensor, Memory, Track
from .timeline import Layout

_MOST_PEAK_TENSORS = 12


@dataclass(slots=True)
class _Life:
    tensor: str
    bytes: int
    birth: float
    death: float


@dataclass(slots=True)
class _Span:
    start: float
    end: float
    last_end: float
    """Inside a loop, of the last time that it ran."""


def traffic_track(layout: Layout, table: KernelTable) -> Track:
    events = [event for lane in ("device", "cpu", "transfer") for event in layout.events[lane]]
    busy: dict[int, float] = defaultdict(float)
    for start, end, index in events:
        busy[index] += end - start
    flows = ((s, e, (table.rows[index].bytes or 0) / busy[index] * 1000) for s, e, index in events if e > s)
    return Track("traffic", "Memory traffic, from shapes", "B/s", *_summed(flows))


def allocator_tracks(run: ProfiledRun) -> list[Track]:
    tracks: dict[bool, Track] = {}
    for event in sorted(run.nodes, key=lambda event: event.end):
        if (in_use := event.count("mem_bytes_in_use")) is not None:
            title = f"In use by the {'CPU' if event.is_on_cpu else 'device'}'s allocator"
            track = tracks.setdefault(event.is_on_cpu, Track("allocator", title, "B"))
            if not track.values or track.values[-1] != in_use:
                track.time_ms.append(round(event.end, 4))
                track.values.append(in_use)
    return [track for track in tracks.values() if any(track.values)]


def live_memory(run: ProfiledRun, layout: Layout, table: KernelTable) -> tuple[Track, float, Memory]:
    """The track, the time of its peak, and what is alive then."""
    file_graph = table.subject.graph
    graph, spans = _node_spans(layout, table)
    lives = _lives(graph, spans, layout.duration)
    times, values = _summed((life.birth, life.death, life.bytes) for life in lives)
    peak, peak_at = max(zip(values, times, strict=True), key=lambda pair: pair[0], default=(0, 0.0))
    alive = [life for life in lives if _tick(life.birth) <= peak_at < _tick(life.death)]
    alive.sort(key=lambda life: -life.bytes)
    tensors = [_named(life, graph, file_graph) for life in alive[:_MOST_PEAK_TENSORS]]
    peaks = {event.is_on_cpu: event.count("mem_in_use_peak") or 0 for event in run.nodes}
    memory = Memory(round(peak), tensors, sum(peaks.values()) or None)
    return Track("live", "Live tensors, from shapes", "B", times, values), peak_at, memory


def peak_live_bytes(graph: Graph, nodes: Sequence[Node], left_out: Container[str]) -> int:
    """The most that is alive at once while these nodes run in their order, from shapes alone."""
    spans = {node.id: _Span(place, place + 1, place + 1) for place, node in enumerate(nodes)}
    lives = (life for life in _lives(graph, spans, len(nodes)) if life.tensor not in left_out)
    return round(max(_summed((life.birth, life.death, life.bytes) for life in lives)[1], default=0))


def _node_spans(layout: Layout, table: KernelTable) -> tuple[Graph, dict[str, _Span]]:
    """ONNX Runtime's own graph where it has every kernel; else the file's, with a partition's nodes in their order."""
    rows, subject = table.rows, table.subject
    by_row: dict[int, _Span] = {}
    for start, end, index in layout.spans:
        end = max(end, start + 0.0005)  # The profiler counts whole microseconds.
        by_row.setdefault(index, _Span(start, end, end)).last_end = end
    if subject.final and all(rows[index].id in subject.final.node for index in by_row):
        return subject.final, {rows[index].id: span for index, span in by_row.items()}
    compiled = {kernel.id for kernel in subject.kernels if kernel.compiled}
    spans: dict[str, _Span] = {}
    for index, span in by_row.items():
        row = rows[index]
        step = (span.end - span.start) / max(len(row.nodes), 1)
        for position, node in enumerate(row.nodes if row.kind != "copy" else ()):
            start = span.start + position * step
            last_end = span.last_end if row.calls > 1 else start + step
            spans[node] = _Span(start, start + step, last_end) if row.id in compiled else span
    return subject.graph, spans


def _lives(graph: Graph, spans: dict[str, _Span], duration: float) -> list[_Life]:
    outputs = set(graph.outputs)
    buffers = {name: _Life(name, graph.tensors[name].nbytes or 0, 0.0, duration) for name in graph.inputs}
    lives = list(buffers.values())
    for node in sorted((node for node in graph.nodes if node.id in spans), key=lambda node: spans[node.id].start):
        span = spans[node.id]
        for name in filter(None, node.outputs):
            readers = [reader for reader in graph.consumers.get(name, ()) if reader.id in spans]
            if readers and name not in outputs and all(spans[reader.id] is span for reader in readers):
                continue  # Fused away.
            ends = [spans[each.id].end if each.graph == node.graph else spans[each.id].last_end for each in readers]
            death = duration if name in outputs else max([span.end, *ends])
            if node.op_type in VIEW_OPS and node.inputs[0] in buffers:
                life = buffers[name] = buffers[node.inputs[0]]
                life.death = max(life.death, death)
            else:
                lives.append(buffers.setdefault(name, _Life(name, graph.tensors[name].nbytes or 0, span.start, death)))
    return lives


def _named(life: _Life, graph: Graph, file_graph: Graph) -> LiveTensor:
    if known := file_graph.tensors.get(life.tensor):
        return LiveTensor(known.name, life.bytes, life.tensor)
    maker = graph.producer.get(life.tensor)
    if maker and (nodes := nodes_named_in(maker.id, file_graph)):
        return LiveTensor(f"the result of {file_graph.label(nodes[0])}", life.bytes)
    return LiveTensor(f"the result of {in_file_names(maker.id, file_graph)}" if maker else life.tensor, life.bytes)


def _tick(time: float) -> float:
    return round(time, 5)


def _summed(levels: Iterable[tuple[float, float, float]]) -> tuple[list[float], list[float]]:
    """The step function that is the sum of (start, end, height) boxes. Whole numbers keep the sum from drifting."""
    changes: Counter[float] = Counter()
    for start, end, height in levels:
        whole = round(min(height, 2**62))
        changes[_tick(start)] += whole
        changes[_tick(end)] -= whole
    times = sorted(time for time, change in changes.items() if change)
    return times, [float(value) for value in accumulate(changes[time] for time in times)]
