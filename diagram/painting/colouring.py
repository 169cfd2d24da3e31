"""What is known about nodes (placement, time, heat, marks, selection), summed up for the boxes of one scene."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...compiler.results import Cause, Crossing, Device, NodePath, PlacedNode
from ...model.units import format_error
from ..layout.items import Item
from ..layout.outline import Edge, Outline
from ..layout.scene import Scene
from ..palette import PATH_TITLES, Palette, Swatch, mix, text_on

Place = tuple[Device | None, NodePath | None]

_PATH_ORDER = {path: index for index, path in enumerate(PATH_TITLES)}
_UNPLACED: Place = (None, None)
_LOG_DECADES = 6
_NOTABLE_ERROR = 0.01
_FAULT_MARKS = ("wrong", "failed", "file fault")


@dataclass(frozen=True, eq=False)
class Heat:
    values: Mapping[str, float]
    title: str
    format: Callable[[float], str] = str
    combine: Literal["sum", "max"] = "sum"
    log: bool = False
    least_top: float = 0.0
    """The scale reaches at least this far."""


def error_heat(errors: Mapping[str, float], title: str) -> Heat:
    """Mere rounding stays pale, even where it is the largest error that there is."""
    return Heat(errors, title, format_error, combine="max", log=True, least_top=_NOTABLE_ERROR)


@dataclass(frozen=True, eq=False)
class Overlay:
    """Everything is by node id, so it outlives any one version of the graph."""

    nodes: Sequence[PlacedNode] = ()
    crossings: Sequence[Crossing] = ()
    causes: Sequence[Cause] = ()
    times: Mapping[str, float] | None = None
    time_title: str = "time"
    heat: Heat | None = None
    marks: Mapping[str, str] | None = None


class Tally(NamedTuple):
    places: list[tuple[Place, int]]
    """Of the nodes that run, best path first."""
    place: Place
    """The one that stands for the whole: where most of its nodes run, shape arithmetic aside."""


class Colouring:
    def __init__(self, scene: Scene, overlay: Overlay) -> None:
        self.scene, self.overlay = scene, overlay
        outline = scene.outline
        ids = [leaf.id if leaf.kind == "node" else "" for leaf in outline.leaves]
        self.placed = {node.id: node for node in overlay.nodes}
        self._places: list[Place] = [(n.device, n.path) if (n := self.placed.get(id)) else _UNPLACED for id in ids]
        fallen = outline.items(node.id for node in overlay.nodes if node.path == "fallback")
        self.fallbacks = sorted(item.start for item in fallen if not item.children)
        """Positions. A constant that falls back counts at the box that it is folded into."""
        self._totals = Counter[Place]((node.device, node.path) for node in overlay.nodes if node.path)
        self._tallies: dict[Item, Tally] = {}

        self.crossings: dict[Edge, Crossing] = {}
        for crossing in overlay.crossings:
            for reader in outline.items(crossing.targets):
                edges = [edge for edge in outline.entering(reader) if edge[2] == crossing.tensor]
                if not edges and (loop := outline.around(reader)[-1]).kind == "control":
                    edges = [edge for edge in outline.entering(loop) if edge[2] == crossing.tensor]
                self.crossings.update(dict.fromkeys(edges, crossing))

        self._times = [overlay.times.get(id, 0.0) for id in ids] if overlay.times else []
        self._total_time = sum(self._times)
        self._marks = [overlay.marks.get(id) for id in ids] if overlay.marks else []
        self._heats = [overlay.heat.values.get(id) for id in ids] if overlay.heat else []
        self._heat_of: dict[Item, float | None] = {}
        shown = (self.heat(box.item) for box in scene.closed_boxes()) if overlay.heat else ()
        finite = [value for value in shown if value and 0 < value < math.inf]
        self.hottest = max([*finite, overlay.heat.least_top if overlay.heat else 0.0])
        self.coldest = 0.0
        if finite and overlay.heat and overlay.heat.log:
            self.coldest = min(max(min(finite), self.hottest / 10**_LOG_DECADES), self.hottest / 10)

    def tally(self, item: Item) -> Tally:
        if item not in self._tallies:
            counts = Counter(self._places[item.start : item.stop])
            counts.pop(_UNPLACED, None)
            running = sorted(
                (entry for entry in counts.items() if entry[0][1] not in (None, "removed")), key=_best_first
            )
            most = max(running or counts.items(), key=_weight, default=(_UNPLACED, 0))
            self._tallies[item] = Tally(running, most[0])
        return self._tallies[item]

    def place(self, item: Item) -> Place:
        return self.tally(item).place if item.children else self._places[item.start]

    def fallbacks_in(self, item: Item) -> int:
        return bisect_left(self.fallbacks, item.stop) - bisect_left(self.fallbacks, item.start)

    def is_costly(self, edge: Edge) -> bool:
        """Whether a crossing is due to a fallback, and not to shape arithmetic."""
        return "fallback" in (self._places[edge[0]][1], self._places[edge[1]][1])

    def time_share(self, item: Item) -> float | None:
        return sum(self._times[item.start : item.stop]) / self._total_time if self._total_time > 0 else None

    def marks(self, item: Item) -> Counter[str]:
        return Counter(filter(None, self._marks[item.start : item.stop]))

    def heat(self, item: Item) -> float | None:
        """NaN counts as infinite."""
        if item not in self._heat_of and self.overlay.heat:
            values = [math.inf if math.isnan(v) else v for v in self._heats[item.start : item.stop] if v is not None]
            combine = sum if self.overlay.heat.combine == "sum" else max
            self._heat_of[item] = combine(values) if values else None
        return self._heat_of.get(item)

    def warmth(self, value: float) -> float:
        """From 0 to 1."""
        if value <= self.coldest or value >= self.hottest:
            return float(value > self.coldest)
        if self.coldest:
            return math.log(value / self.coldest) / math.log(self.hottest / self.coldest)
        # The root keeps single nodes apart when the sum of a folded group sets the top of the scale.
        return math.sqrt(value / self.hottest)

    def swatch(self, item: Item, palette: Palette) -> Swatch:
        if item.kind in ("input", "output"):
            return Swatch(mix(palette.canvas, palette.text, 0.1), palette.edge, palette.text)
        if self.overlay.heat:
            value = self.heat(item)
            fill = palette.canvas if value is None else palette.heat(self.warmth(value))
            swatch = Swatch(fill, palette.edge, palette.muted if value is None else text_on(fill))
        else:
            swatch = palette.swatch(*self.place(item))
            if self.place(item)[1] == "fallback":
                return swatch
        return Swatch(swatch.fill, palette.device("cpu"), swatch.text, 2.0) if self.fallbacks_in(item) else swatch

    @staticmethod
    def marked(swatch: Swatch, mark: str, palette: Palette, is_node: bool = True) -> Swatch:
        """A node that is at fault loses its device's colour, which reads as "all is well"."""
        colour = palette.mark(mark)
        if is_node and mark in _FAULT_MARKS:
            return Swatch(mix(palette.canvas, colour, 0.22), colour, palette.text, 2.5)
        return Swatch(swatch.fill, colour, swatch.text, 2.5, hatch=swatch.hatch)

    def legend(self, palette: Palette) -> list[tuple[Swatch, str]]:
        """Only what the graph holds. Heat has a scale of its own."""
        entries = []
        if not self.overlay.heat:
            for place, count in sorted(self._totals.items(), key=_best_first):
                entries.append((palette.swatch(*place), f"{place_title(place)}  {count:,}"))
        elif self.fallbacks:
            entries.append((Swatch(palette.canvas, palette.device("cpu"), palette.text, 2.0), "Holds a fallback"))
        for mark, count in Counter(filter(None, self._marks)).items():
            swatch = self.marked(Swatch(palette.canvas, "", palette.text), mark, palette)
            entries.append((swatch, f"{mark.capitalize()}  {count:,}"))
        return entries


def _best_first(entry: tuple[Place, int]) -> tuple[int, int]:
    (_, path), count = entry
    return _PATH_ORDER[path or "fast"], -count


def _weight(entry: tuple[Place, int]) -> tuple[bool, int]:
    (_, path), count = entry
    return path != "host", count


def place_title(place: Place) -> str:
    device, path = place
    if not device:
        return PATH_TITLES[path].capitalize() if path else "Not placed"
    return device.upper() + (f", {PATH_TITLES[path]}" if path and path != "fast" else "")


@dataclass(frozen=True)
class Highlight:
    """A selection of nodes or of a tensor, in terms of one outline."""

    positions: Sequence[int] = ()
    """Of the selected leaves, in rising order."""
    focus: Item | None = None
    """The selection where that is exactly one item."""
    edges: frozenset[Edge] = frozenset()

    def count(self, item: Item) -> int:
        return bisect_left(self.positions, item.stop) - bisect_left(self.positions, item.start)


def highlight_of(outline: Outline, nodes: Sequence[str], tensor: str | None, focus: Item | None = None) -> Highlight:
    items = [focus] if focus else outline.items(nodes)
    if len(items) == 1 and (focus or not tensor):
        item = items[0]
        return Highlight(
            range(item.start, item.stop), item, frozenset((*outline.entering(item), *outline.leaving(item)))
        )
    return Highlight(
        sorted({item.start for item in items}), None, frozenset(outline.carrying(tensor) if tensor else ())
    )
