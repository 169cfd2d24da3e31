"""Reading the JSON that ONNX Runtime's profiler writes. None of it is trusted; what is not understood is skipped."""

import json
import math
import re
from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...model.errors import InputError
from ...runtime.worker.messages import CPU_PROVIDER

MOST_PROFILE_BYTES = 500_000_000

_SUFFIX = "_kernel_time"
_TYPE_NAMES = {"float": "float32", "double": "float64", "mlfloat16": "float16"}
_MOST_MICROSECONDS = 1e16
_MOST_COUNT = 2**62
_OPENING = re.compile(r'\s*(\{\s*"traceEvents"\s*:\s*)?\[\s*\{.*?"cat"\s*:\s*"(Session|Node)"', re.DOTALL)
_BETWEEN_EVENTS = re.compile(r"[\s,]*")
# Up to 1.24, names are written with no escaping.
_RAW_NAME = re.compile(r'("name" ?: ?")(.*?)(","args")')

Operand = tuple[str, list[int]]
"""An element type and a shape."""


@dataclass(slots=True)
class NodeEvent:
    """The time that the host spent in a kernel's code. Times are milliseconds since its run began."""

    name: str
    op_type: str
    provider: str
    start: float
    end: float
    arguments: dict[str, Any]

    @property
    def is_on_cpu(self) -> bool:
        return self.provider == CPU_PROVIDER

    def count(self, key: str) -> int | None:
        """An argument such as `output_size`."""
        text = str(self.arguments.get(key, ""))
        return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None

    def operands(self, key: str) -> list[Operand]:
        """`input_type_shape` or `output_type_shape`."""
        listed = self.arguments.get(key)
        entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
        return [
            (_TYPE_NAMES.get(dtype.lower()) or _text(dtype).lower().removesuffix("_t"), shape)
            for entry in entries
            for dtype, shape in entry.items()
            if _is_shape(shape)
        ]


@dataclass(slots=True)
class DeviceEvent:
    """Work that the device timed. Its clock need not be the host's."""

    owner: str
    """The name of the node event that queued it."""
    name: str
    op_type: str
    start: float
    end: float


@dataclass
class ProfiledRun:
    duration: float
    executor: tuple[float, float]
    """When kernels were being run. Inputs are copied before that, and outputs after."""
    nodes: list[NodeEvent] = field(default_factory=list)
    device: list[DeviceEvent] = field(default_factory=list)
    copies: list[DeviceEvent] = field(default_factory=list)
    """Between host and device, as the device timed them. They are named `to-device` or `to-host`."""
    began_us: float = 0.0
    """On the profile's own clock."""


@dataclass
class Profile:
    runs: list[ProfiledRun]
    creation_ms: float | None = None
    is_cut_short: bool = False


def looks_like_profile(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _OPENING.match(_decoded(file.read(16384))) is not None
    except OSError:
        return False


def read_profile_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"There is no profile at {path}.")
        if path.stat().st_size > MOST_PROFILE_BYTES:
            raise InputError(f"{path.name} is too large to read. Profile fewer runs.")
        return _decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _decoded(content: bytes) -> str:
    """As `json.loads` would, which cannot be given the bytes because the text may need repair."""
    return content.decode(json.detect_encoding(content), errors="replace")


def parse_profile(text: str, name: str = "The profile") -> Profile:
    """Raises `InputError` unless it holds a whole run."""
    listed, is_cut_short = _events(text, name)
    events = sorted(filter(_is_span, listed), key=lambda event: (event["ts"], -event["dur"]))
    spans = [event for event in events if event["name"] == "model_run"]
    if not spans and is_cut_short:
        raise InputError(f"{name} is cut short or damaged before its first run ends. Copy or record it again.")
    if not spans:
        raise InputError(
            f"{name} holds no finished run. Set enable_profiling, run the model, and call end_profiling()."
        )
    starts = [span["ts"] for span in spans]
    runs = [ProfiledRun(span["dur"] / 1000, (0.0, 0.0), began_us=span["ts"]) for span in spans]
    timestamps = []
    for event in events:
        if event.get("cat") == "Api" and "&" in event["name"]:
            timestamps.append(event)
        elif (index := _run_around(event, spans, starts)) is not None:
            _add(runs[index], event, starts[index])
    for run in runs:
        _settle_executor(run)
    _deal_out(timestamps, runs)
    creation = [event["dur"] for event in events if event["name"].startswith(("model_loading", "session_init"))]
    return Profile(runs, sum(creation) / 1000 if creation else None, is_cut_short)


def _events(text: str, name: str) -> tuple[list[Any], bool]:
    """And whether the text stops before their list ends."""
    for repair in (str, _escape_names):
        try:
            events = json.loads(repair(text), strict=False)
        except (ValueError, RecursionError):
            continue
        events = events.get("traceEvents") if isinstance(events, dict) else events
        if isinstance(events, list):
            return events, False
        break
    if _OPENING.match(text[:16384]):
        return _whole_events(_escape_names(text)), True
    raise InputError(f"{name} is not a profile from ONNX Runtime, which is a JSON list of events.")


def _escape_names(text: str) -> str:
    return _RAW_NAME.sub(lambda found: found[1] + json.dumps(found[2])[1:-1] + found[3], text)


def _whole_events(text: str) -> list[Any]:
    """Those before the place where the text stops making sense."""
    decoder, events, position = json.JSONDecoder(strict=False), [], text.index("[") + 1
    with suppress(ValueError, RecursionError):
        while gap := _BETWEEN_EVENTS.match(text, position):
            event, position = decoder.raw_decode(text, gap.end())
            events.append(event)
    return events


def _is_shape(shape: Any) -> bool:
    is_list = isinstance(shape, list) and len(shape) < 64 and all(type(size) is int and size >= 0 for size in shape)
    return is_list and math.prod(filter(None, shape)) < _MOST_COUNT


def _is_span(event: Any) -> bool:
    return (
        isinstance(event, dict)
        and isinstance(event.get("name"), str)
        and all(type(event.get(key)) in (int, float) and 0 <= event[key] < _MOST_MICROSECONDS for key in ("ts", "dur"))
    )


def _run_around(event: dict[str, Any], spans: list[dict[str, Any]], starts: list[float]) -> int | None:
    """Where several threads ran the session at once, the run on the event's own thread."""
    last = bisect_right(starts, event["ts"]) - 1
    around = [
        index for index in range(last, max(last - 64, -1), -1) if event["ts"] <= starts[index] + spans[index]["dur"]
    ]
    return min(around, key=lambda index: spans[index].get("tid") != event.get("tid"), default=None)


def _add(run: ProfiledRun, event: dict[str, Any], origin: float) -> None:
    start = min((event["ts"] - origin) / 1000, run.duration)
    end = min(start + event["dur"] / 1000, run.duration)
    name, arguments = _text(event["name"]), event.get("args")
    arguments = arguments if isinstance(arguments, dict) else {}
    if name == "SequentialExecutor::Execute" and end - start > run.executor[1] - run.executor[0]:
        run.executor = start, end
    elif event.get("cat") == "Node" and name.endswith(_SUFFIX):
        arguments.pop("thread_scheduling_stats", None)
        op_type, provider = _text(arguments.get("op_name")), _text(arguments.get("provider"))
        run.nodes.append(NodeEvent(name.removesuffix(_SUFFIX), op_type, provider, start, end, arguments))
    elif event.get("cat") == "Kernel" and not name.startswith("Memcpy"):
        owner = _text(arguments.get("parent_name") or arguments.get("parent_ort_event_name"))
        op_type = _text(arguments.get("ov_node_type"))
        run.device.append(DeviceEvent(owner.removesuffix(_SUFFIX), name, op_type, start, start + event["dur"] / 1000))


def _text(value: Any) -> str:
    """JSON can spell half a surrogate pair, which nothing can print."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else value.encode(errors="replace").decode()


def _settle_executor(run: ProfiledRun) -> None:
    start, end = run.executor if run.executor[1] else (math.inf, 0.0)
    if run.nodes:
        start, end = min(start, run.nodes[0].start), max(end, *(node.end for node in run.nodes))
    run.executor = min(start, end), end


def _deal_out(timestamps: list[dict[str, Any]], runs: list[ProfiledRun]) -> None:
    """WebGPU's timestamps have a clock of their own, so each node's are shared among the runs by how often it ran."""
    by_owner: dict[str, list[DeviceEvent]] = {}
    for event in timestamps:
        owner, *_, program = _text(event["name"]).rsplit("&", 2)
        start = event["ts"] / 1000
        by_owner.setdefault(owner, []).append(DeviceEvent(owner, program, "", start, start + event["dur"] / 1000))
    calls = [Counter(node.name for node in run.nodes if node.name in by_owner) for run in runs]
    left = Counter(name for each in calls for name in each.elements())
    # From the back, because a kernel may do more in its first run, such as rearranging its weights.
    for run, counts in zip(reversed(runs), reversed(calls), strict=True):
        for owner, count in counts.items():
            events = by_owner[owner]
            keep = len(events) - len(events) * count // left[owner]
            run.device += events[keep:]
            del events[keep:]
            left[owner] -= count
        run.device.sort(key=lambda event: event.start)
