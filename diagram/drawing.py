"""A finished drawing of a graph, for formats that have no Qt to paint with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..compiler.results import Crossing, PlacedNode
from ..model.graph import MAIN_GRAPH, Graph
from .layout.items import Item
from .layout.outline import Outline
from .layout.overview import overview
from .layout.plan import Point, Route
from .painting.colouring import Colouring, Highlight, Overlay
from .painting.painter import ScenePainter
from .painting.surface import Anchor, arrowheads, route_steps
from .palette import LIGHT, Palette, Swatch

_MARGIN = 40.0
_MOST_READERS = 3


@dataclass(slots=True)
class Rect:
    x: float
    y: float
    width: float
    height: float
    radius: float
    swatch: Swatch
    """An empty colour is left unpainted."""
    nodes: Sequence[str] = ()


@dataclass(slots=True)
class Text:
    x: float
    y: float
    """The baseline."""
    text: str
    size: float
    colour: str
    bold: bool
    anchor: Anchor


@dataclass(slots=True)
class Stroke:
    path: str
    """SVG path data."""
    colour: str
    width: float
    filled: bool


@dataclass
class Drawing:
    width: float
    height: float
    shapes: list[Rect | Text | Stroke] = field(default_factory=list)
    """In the order of painting."""
    legend: list[tuple[Swatch, str]] = field(default_factory=list)


def draw_graph(
    graph: Graph,
    nodes: Sequence[PlacedNode] = (),
    crossings: Sequence[Crossing] = (),
    palette: Palette = LIGHT,
    size: tuple[float, float] = (1500, 2400),
    marks: Mapping[str, str] | None = None,
) -> Drawing:
    """Folded to about `size`, with the groups that hold marks and fallbacks opened first."""
    outline = Outline(graph)
    wanted = [*outline.items(marks or ()), *outline.items(node.id for node in nodes if node.path == "fallback")]
    scene = overview(outline, *size, wanted)
    colouring = Colouring(scene, Overlay(nodes, crossings, marks=marks))
    root = scene.root
    drawing = Drawing(root.width + 4 * _MARGIN, root.height, legend=colouring.legend(palette))
    ScenePainter(colouring, palette, Highlight(), _Recorder(outline, drawing), 1.0).draw(
        (0, 0, root.width, root.height)
    )
    return drawing


def surroundings(graph: Graph, node_id: str) -> Graph:
    """A node with those that feed it and the first that read it, as a flat graph to draw."""
    node = graph.node[node_id]
    near = {node_id, *(graph.producer[name].id for name in node.inputs if name in graph.producer)}
    near.update(reader.id for name in node.outputs for reader in graph.consumers.get(name, [])[:_MOST_READERS])
    nodes = [replace(each, graph=MAIN_GRAPH, module="", is_call=False) for each in graph.nodes if each.id in near]
    inputs = [name for name in dict.fromkeys(node.inputs) if name in graph.inputs]
    return Graph(nodes, graph.tensors, inputs, [name for name in node.outputs if name in graph.outputs])


class _Recorder:
    def __init__(self, outline: Outline, drawing: Drawing) -> None:
        self._outline, self._add = outline, drawing.shapes.append

    def rect(
        self, x: float, y: float, width: float, height: float, radius: float, swatch: Swatch, item: Item | None = None
    ) -> None:
        self._add(Rect(x + _MARGIN, y, width, height, radius, swatch, self._outline.nodes(item) if item else ()))

    def block(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.rect(x, y, width, height, 0, Swatch(colour, "", ""))

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        self._add(Stroke("M" + "L".join(f"{x + _MARGIN:.1f} {y:.1f}" for x, y in points) + "Z", colour, 0, True))

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        colour: str,
        room: float,
        bold: bool = False,
        anchor: Anchor = "start",
    ) -> None:
        self._add(Text(x + _MARGIN, y, text, size, colour, bold, anchor))

    def route(self, route: Route, branch: int | None, x: float, y: float, colour: str, width: float) -> None:
        path = ""
        for step in route_steps(route, branch):
            offsets = (x + _MARGIN, y) * 3 if len(step) > 1 else (y,)
            numbers = " ".join(f"{value + offset:.1f}" for value, offset in zip(step, offsets, strict=False))
            path += {1: "V", 2: "M", 6: "C"}[len(step)] + numbers
        self._add(Stroke(path, colour, width, False))
        for head in arrowheads(route, branch):
            self.polygon([(x + across, y + down) for across, down in head], colour)
