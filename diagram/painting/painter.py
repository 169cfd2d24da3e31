"""Draws the part of a scene that is in view, in as much detail as the zoom can show."""

from typing import NamedTuple

from ...model.units import format_bytes
from ..layout.labels import NOTE_SIZE, SHAPE_SIZE, shape_label, shortened, text_width
from ..layout.outline import Edge
from ..layout.plan import HEADER, LABEL_WIDTH, Branch, Route
from ..layout.scene import Box, Wire
from ..palette import Palette, Swatch, mix
from .boxes import DETAIL_ZOOM, OUTLINE_ZOOM, BoxPainter, corner_radius
from .colouring import Colouring, Highlight
from .surface import Bounds, Surface

_TAG_WIDTH = 52
_WIRE = 1.15
_SMALLEST_FRAME = 9
"""In pixels: a frame that is thinner on screen is drawn as one block."""
_SPECK_ZOOM = 0.015
"""Further out than this, nodes are under a pixel wide."""
_TALLEST_BLOCK = 60
_OVERHANG = (LABEL_WIDTH, 36.0)
"""How far labels and tags reach beyond what they belong to."""
_SIGN_ZOOM = 0.5
_SIGN_WIDTH = 150


class _Tag(NamedTuple):
    branch: Branch
    edges: list[Edge]
    costly: bool


def _merged(tags: list[_Tag]) -> list[_Tag]:
    """Tags that would overlap become one, which counts the bytes of them all."""
    rows: dict[float, list[_Tag]] = {}
    for tag in sorted(tags, key=lambda tag: not tag.costly):
        x, y = tag.branch.points[-1]
        row = rows.setdefault(y, [])
        if near := next((other for other in row if abs(x - other.branch.points[-1][0]) <= _TAG_WIDTH), None):
            near.edges.extend(tag.edges)
        else:
            row.append(tag)
    return [tag for row in rows.values() for tag in row]


class ScenePainter:
    def __init__(
        self, colouring: Colouring, palette: Palette, highlight: Highlight, surface: Surface, zoom: float
    ) -> None:
        self._colouring, self._palette, self._highlight = colouring, palette, highlight
        self._scene, self._surface, self._zoom = colouring.scene, surface, zoom
        self._boxes = BoxPainter(colouring, palette, surface, zoom)

    def draw(self, bounds: Bounds) -> None:
        zoom = self._zoom
        left, top, right, bottom = bounds
        across, down = _OVERHANG if zoom >= _SIGN_ZOOM else (_SIGN_WIDTH / zoom, 22 / zoom)
        self._bounds = (left - across, top - down, right + min(across, _OVERHANG[0] + 6 / zoom), bottom + down)
        self._signs: list[tuple[Box, bool]] = []
        self._alerts: list[Box] = []
        self._contents(self._scene.root, 0, -1e18 if zoom < _SIGN_ZOOM else None)
        self._back_edges()
        for box in self._alerts:
            self._alert(box)
        for box, beside in self._signs:
            self._sign(box, beside)

    def _contents(self, frame: Box, depth: int, last_sign: float | None) -> None:
        """`last_sign` is the height of the last enlarged title above, or None where there are to be no more."""
        if not frame.plan:
            return
        left, top, right, bottom = self._bounds
        zoom = self._zoom
        closed = []
        for box in frame.children:
            if box.y > bottom or box.y + box.height < top or box.x > right or box.x + box.width < left:
                continue
            if box.plan and self._is_worth_entering(box):
                self._boxes.frame(box, depth, titled=zoom >= _SIGN_ZOOM)
                self._contents(box, depth + 1, self._plan_sign(box, last_sign))
                if self._hides_selection(box):
                    self._ring(box)
                if zoom < DETAIL_ZOOM and self._boxes.fallbacks_in_other_copies(box):
                    self._alerts.append(box)
            else:
                if box.plan:
                    self._plan_sign(box, last_sign)
                closed.append(box)

        left, right, top, bottom = left - frame.x, right - frame.x, top - frame.y, bottom - frame.y
        shortest = 4 / zoom if zoom < OUTLINE_ZOOM else 0
        wires = [
            (route, wire)
            for route, wire in zip(frame.plan.routes, frame.wires, strict=True)
            if (b := route.bounds)[1] <= bottom
            and b[3] >= top
            and b[0] <= right
            and b[2] >= left
            and b[3] - b[1] > shortest
        ]
        self._wires(frame, wires)
        highlight = self._highlight
        for box in closed:
            if zoom < OUTLINE_ZOOM and self._colouring.fallbacks_in(box.item):
                self._alerts.append(box)
            focus = highlight.focus
            is_lit = highlight.positions and highlight.count(box.item) and not (focus and focus.size > box.item.size)
            # A ring goes under the box's tag, but over a box that is only a speck.
            if is_lit and zoom >= OUTLINE_ZOOM:
                self._ring(box)
            self._boxes.closed(box)
            if is_lit and zoom < OUTLINE_ZOOM:
                self._ring(box)

    def _is_worth_entering(self, frame: Box) -> bool:
        zoom = self._zoom
        if zoom < _SPECK_ZOOM and frame.height * zoom < _TALLEST_BLOCK:
            return False
        return min(frame.width, frame.height) * zoom >= _SMALLEST_FRAME

    def _hides_selection(self, frame: Box) -> bool:
        highlight = self._highlight
        if frame.item is highlight.focus:
            return True
        paged = self._scene.folding.page(frame.item) is not None
        return paged and highlight.count(frame.item) > 0 and not highlight.count(frame.children[0].item)

    def _wires(self, frame: Box, wires: list[tuple[Route, Wire]]) -> None:
        surface, palette, zoom = self._surface, self._palette, self._zoom
        plain = palette.edge if zoom >= OUTLINE_ZOOM else mix(palette.canvas, palette.edge, 0.6)
        for route, _ in wires:
            surface.route(route, None, frame.x, frame.y, plain, _WIRE)
        if zoom >= DETAIL_ZOOM:
            for route, wire in wires:
                if route.label_room:
                    self._shape(frame, route, wire)
        crossings, lit = self._colouring.crossings, self._highlight.edges
        tags: list[_Tag] = []
        for route, wire in wires if crossings or lit else ():
            for index, edges in enumerate(wire.branches):
                crossing = [edge for edge in edges if edge in crossings]
                costly = any(map(self._colouring.is_costly, crossing))
                if not lit.isdisjoint(edges):
                    surface.route(route, index, frame.x, frame.y, palette.selection, max(2.2, 1.5 / zoom))
                elif costly:
                    surface.route(route, index, frame.x, frame.y, palette.device("cpu"), 2.2)
                if crossing and zoom >= DETAIL_ZOOM and route.branches[index].has_arrow:
                    tags.append(_Tag(route.branches[index], crossing, costly))
        for branch, crossing, costly in _merged(tags):
            self._bytes(frame, branch, crossing, costly)

    def _shape(self, frame: Box, route: Route, wire: Wire) -> None:
        tensors = {edge[2] for edges in wire.branches for edge in edges}
        room = route.label_room - 9
        if len(tensors) > 1:
            text = f"{len(tensors):,} tensors" if room > 55 else ""
        else:
            tensor = self._scene.outline.graph.tensors.get(tensors.pop())
            text = shape_label(tensor, room) if tensor else ""
        if text:
            x, y = route.trunk[0]
            y += 17 if wire.source.kind == "repeat" else 12
            self._surface.text(frame.x + x + 6, frame.y + y, text, SHAPE_SIZE, self._palette.muted, room)

    def _bytes(self, frame: Box, branch: Branch, edges: list[Edge], costly: bool) -> None:
        crossings = {edge[2]: self._colouring.crossings[edge] for edge in edges}.values()
        known = [crossing.bytes for crossing in crossings if crossing.bytes is not None]
        text = ("" if len(known) == len(crossings) else "≥ ") + format_bytes(sum(known)) if known else "? B"
        times = max(crossing.times for crossing in crossings)
        x, y = branch.points[-1]
        colour = self._palette.device("cpu")
        text += f" × {times:,}" if times > 1 else ""
        self._boxes.tag(frame.x + x - 6, frame.y + y - 19, text, colour, "end", filled=costly)

    def _ring(self, box: Box) -> None:
        if self._zoom < OUTLINE_ZOOM and box.height * self._zoom < 12:
            pixel = 1 / self._zoom
            area = (box.x - pixel, box.y - pixel, box.width + 2 * pixel, box.height + 2 * pixel)
            self._surface.block(*area, self._palette.selection)
            return
        gap = max(4.0, 2.5 / self._zoom)
        swatch = Swatch("", self._palette.selection, "", max(2.2, 1.8 / self._zoom))
        radius = corner_radius(box) + gap
        self._surface.rect(box.x - gap, box.y - gap, box.width + 2 * gap, box.height + 2 * gap, radius, swatch)

    def _alert(self, box: Box) -> None:
        """A fallback stays a few pixels large however far out the view is."""
        least = 5 / self._zoom
        width, height = max(least, min(box.width, 200)), max(least, min(box.height, HEADER))
        x = box.x + max(box.width - width, (box.width - width) / 2)
        self._surface.block(x, box.y, width, height, self._palette.device("cpu"))

    def _back_edges(self) -> None:
        """An edge that closes a cycle has no place among the rows, so both of its ends are tagged."""
        outline = self._scene.outline
        for number, (source, reader, _) in enumerate(outline.back_edges[:200], 1):
            for position, text, part in ((source, f"cycle {number} ↑", 1), (reader, f"cycle {number} ↓", 0)):
                box = self._scene.box_for(outline.leaves[position])
                self._boxes.tag(box.x + 12, box.y + box.height * part - 7, text, self._palette.bad, "end")

    def _plan_sign(self, frame: Box, last_sign: float | None) -> float | None:
        """From far out, frames get titles of a fixed size: on them, or beside a graph that is a thin column."""
        zoom = self._zoom
        if last_sign is None or (frame.y - last_sign) * zoom < 20 or frame.height * zoom < 16:
            return last_sign
        if frame.width * zoom >= 70:
            self._signs.append((frame, False))
            return frame.y
        root = self._scene.root
        if root.width * zoom < _SIGN_WIDTH and frame.width * 2 > root.width and frame.item.kind != "repeat":
            self._signs.append((frame, True))
            return frame.y if frame.height * zoom > 400 else None
        return last_sign

    def _sign(self, frame: Box, beside: bool) -> None:
        zoom, palette = self._zoom, self._palette
        copies = f"  × {len(frame.item.children):,}" if frame.item.kind == "repeat" else ""
        room = _SIGN_WIDTH - 20 if beside else frame.width * zoom - 10
        text = shortened(frame.label.title + copies, NOTE_SIZE, room // 10 * 10)
        x = self._scene.root.width + 8 / zoom if beside else frame.x + 1 / zoom
        if not beside:
            backing = Swatch(palette.raised, palette.border, "", 1 / zoom)
            self._surface.rect(x, frame.y, (text_width(text, NOTE_SIZE) + 8) / zoom, 16 / zoom, 3 / zoom, backing)
        self._surface.text(x + 4 / zoom, frame.y + 12 / zoom, text, NOTE_SIZE / zoom, palette.text, room / zoom)
