"""How one box looks: a node, a folded group or the frame of an open one."""

from typing import Literal

from ...model.units import counted, format_share
from ..layout.items import Item
from ..layout.labels import (
    COUNT_WIDTH,
    NOTE_HEIGHT,
    NOTE_SIZE,
    PAGER_WIDTH,
    TEXT_MARGIN,
    TITLE_SIZE,
    frame_title,
    shortened,
    text_width,
)
from ..layout.plan import HEADER
from ..layout.scene import Box
from ..palette import Palette, Swatch, mix, text_on
from .colouring import Colouring
from .surface import Anchor, Surface

DETAIL_ZOOM = 0.58
"""From here in: names, constants, shapes and tags."""
OUTLINE_ZOOM = 0.22
"""From here in, boxes have outlines and titles; further out they are blocks."""

Control = Literal["toggle", "previous", "next", "unroll"]

_TAG_SIZE = 10
_TAG_HEIGHT = 15.0
_ARROW_WIDTH = 20.0


def corner_radius(box: Box) -> float:
    return box.height / 2 if box.item.kind in ("input", "output") else 8.0 if box.item.children else 5.0


def control_at(box: Box, x: float, y: float) -> Control | None:
    """The button of a group that lies under a point."""
    if not box.item.children or y - box.y > HEADER:
        return None
    if not box.plan:
        return "toggle" if x - box.x < 24 else None
    x -= box.x + box.plan.title_x
    pager = frame_title(box.item)[1] - PAGER_WIDTH
    if box.item.kind == "repeat" and 0 <= x - pager <= PAGER_WIDTH - 8:
        return "previous" if x - pager < _ARROW_WIDTH else "next" if x - pager > PAGER_WIDTH - 28 else "unroll"
    return "toggle" if 0 <= x < 24 else None


class BoxPainter:
    def __init__(self, colouring: Colouring, palette: Palette, surface: Surface, zoom: float) -> None:
        self._colouring, self._palette, self._surface, self._zoom = colouring, palette, surface, zoom

    def closed(self, box: Box) -> None:
        item, surface, zoom = box.item, self._surface, self._zoom
        marks = self._colouring.marks(item) if self._colouring.overlay.marks else None
        if zoom < OUTLINE_ZOOM or box.plan:
            colour = (
                self._palette.mark(next(iter(marks))) if marks else block_colour(self._colouring, item, self._palette)
            )
            least = (4 if marks else 1) / zoom
            surface.block(box.x, box.y, max(box.width, least), max(box.height, least), colour)
            return
        swatch, radius = self._colouring.swatch(item, self._palette), corner_radius(box)
        if item.kind == "repeat":
            for step in (8, 4):
                surface.rect(box.x + step, box.y + step, box.width, box.height - step / 2, radius, swatch)
        if marks:
            swatch = self._colouring.marked(swatch, next(iter(marks)), self._palette, is_node=not item.children)
        surface.rect(box.x, box.y, box.width, box.height, radius, swatch, item)
        if zoom < DETAIL_ZOOM:
            self._title_only(box, swatch)
            if item.children and len(self._colouring.tally(item).places) > 1:
                self._bar(item, box.x + TEXT_MARGIN, box.y + box.height - 12, box.width - 2 * TEXT_MARGIN, 7, swatch)
            return
        if item.children:
            self._group(box, swatch)
        else:
            self._leaf(box, swatch)
        if marks:
            text = ", ".join(f"{count:,} {mark}" if item.children else mark for mark, count in marks.most_common(2))
            self.tag(box.x + box.width + 8, box.y - 9, text, swatch.outline, "end")
        elif (heat := self._colouring.overlay.heat) and (value := self._colouring.heat(item)):
            self.tag(box.x + box.width + 14, box.y - 10, heat.format(value), self._palette.muted, "end", filled=False)

    def _title_only(self, box: Box, swatch: Swatch) -> None:
        title, room = box.label.title, box.width - 8
        if box.item.kind == "repeat":
            title += f" × {len(box.item.children):,}"
        size = int(min(10.5 / self._zoom, box.height * 0.7, room / (text_width(title, 1) or 1)))
        if size * self._zoom >= 4.5:
            baseline = box.y + box.height / 2 + size * 0.36
            self._surface.text(box.x + box.width / 2, baseline, title, size, swatch.text, room, anchor="middle")

    def _leaf(self, box: Box, swatch: Swatch) -> None:
        middle, room = box.x + box.width / 2, box.width - 8
        bold = box.item.kind == "node"
        self._surface.text(middle, box.y + 18.5, box.label.title, TITLE_SIZE, swatch.text, room, bold, "middle")
        faint = mix(swatch.text, swatch.fill, 0.25)
        for line, note in enumerate(box.label.notes, 1):
            self._surface.text(middle, box.y + 19 + NOTE_HEIGHT * line, note, NOTE_SIZE, faint, room, anchor="middle")

    def _group(self, box: Box, swatch: Swatch) -> None:
        item, surface, palette = box.item, self._surface, self._palette
        tally, share = self._colouring.tally(item), self._colouring.time_share(item)
        left, right = box.x + TEXT_MARGIN, box.x + box.width - TEXT_MARGIN
        y = box.y + (19 if tally.places or share is not None else 25)
        faint = mix(swatch.text, swatch.fill, 0.25)
        surface.polygon(((left, y - 9), (left + 6, y - 4.5), (left, y)), faint)
        room = right - left - 12
        if item.kind == "repeat":
            surface.text(right, y, f"× {len(item.children):,}", TITLE_SIZE, swatch.text, COUNT_WIDTH, True, "end")
            room -= COUNT_WIDTH
        surface.text(left + 13, y, box.label.title, TITLE_SIZE, swatch.text, room + 4, bold=True)

        room = right - left - 13
        is_solid = swatch.fill == palette.device("cpu")
        if (fallbacks := self._colouring.fallbacks_in(item)) and (len(tally.places) > 1 or not is_solid):
            text = counted(fallbacks, "fallback")
            if text_width(text, _TAG_SIZE) + text_width(box.label.notes[0], NOTE_SIZE) + 10 > room:
                text = f"{fallbacks:,} CPU"
            room -= self.tag(right + 3, y + 5, text, swatch.text if is_solid else palette.device("cpu"), "end")
        note = shortened(box.label.notes[0], NOTE_SIZE, room + 8)
        surface.text(left + 13, y + 16, note, NOTE_SIZE, faint, room + 2)

        if share is not None:
            text = f"{format_share(share).replace('under ', '<').replace('over ', '>')} of time"
            surface.text(right, y + 32, text, _TAG_SIZE, swatch.text, 76, share >= 0.1, "end")
            right -= 80
        self._bar(item, left, y + 26, right - left, 5, swatch)

    def _bar(self, item: Item, x: float, y: float, width: float, height: float, swatch: Swatch) -> None:
        """A group's share of nodes in each place."""
        places = self._colouring.tally(item).places
        total = sum(count for _, count in places)
        # Each part keeps a few pixels, so that one node in thousands still shows.
        spare = width - height * len(places)
        for (device, path), count in places:
            hue = self._palette.device(device)
            hue = swatch.text if hue == swatch.fill else hue
            part = height - 1 + spare * count / total
            self._surface.block(x, y, part, height, hue if path in ("fast", "fallback") else mix(hue, swatch.fill, 0.6))
            x += part + 1

    def frame(self, box: Box, depth: int, titled: bool) -> None:
        assert box.plan
        item, surface, palette = box.item, self._surface, self._palette
        fill = mix(palette.canvas, palette.muted, (0.075, 0.02, 0.11, 0.04)[depth % 4])
        owned = item.kind in ("function", "control", "body")
        outline = palette.edge if owned else mix(palette.border, palette.edge, 0.2)
        swatch = Swatch(fill, outline, palette.text)
        if self._colouring.scene.folding.page(item) is not None:
            for step in (8, 4):
                surface.rect(box.x + step, box.y + step, box.width, box.height - step / 2, 8, swatch)
        surface.rect(box.x, box.y, box.width, box.height, 8, swatch)
        if not titled:
            return
        x, y = box.x + box.plan.title_x + 9, box.y + 20
        surface.polygon(((x, y - 8), (x + 9, y - 8), (x + 4.5, y - 2)), palette.muted)
        room = frame_title(item)[1] - 28 - (PAGER_WIDTH if item.kind == "repeat" else 0)
        surface.text(x + 14, y, box.label.title, TITLE_SIZE, mix(palette.text, palette.muted, 0.4), room, bold=True)
        if item.kind == "repeat":
            self._pager(box, x + 19 + room)

    def _pager(self, box: Box, x: float) -> None:
        surface, palette = self._surface, self._palette
        page, copies = self._colouring.scene.folding.page(box.item), len(box.item.children)
        width, middle = PAGER_WIDTH - 8, box.y + 15.5
        surface.rect(x, middle - 9.5, width, 19, 9.5, Swatch(palette.raised, palette.border, ""))
        text = f"all {copies:,}" if page is None else f"{page + 1:,} of {copies:,}"
        surface.text(x + width / 2, middle + 4, text, NOTE_SIZE, palette.text, width - 34, anchor="middle")
        if page is not None:
            for tip, base in ((x + 8, x + 13), (x + width - 8, x + width - 13)):
                surface.polygon(((tip, middle), (base, middle - 4), (base, middle + 4)), palette.muted)
        if hidden := self.fallbacks_in_other_copies(box):
            self.tag(
                x + width, box.y - 11, f"{counted(hidden, 'fallback')} in other copies", palette.device("cpu"), "end"
            )

    def fallbacks_in_other_copies(self, frame: Box) -> int:
        colouring = self._colouring
        if not colouring.fallbacks or colouring.scene.folding.page(frame.item) is None:
            return 0
        return colouring.fallbacks_in(frame.item) - colouring.fallbacks_in(frame.children[0].item)

    def tag(self, x: float, y: float, text: str, colour: str, anchor: Anchor = "start", filled: bool = True) -> float:
        """A small pill with its top at `y`. Returns its width."""
        width = text_width(text, _TAG_SIZE) + 10
        left = x - width if anchor == "end" else x
        swatch = Swatch(colour, "", text_on(colour)) if filled else Swatch(self._palette.canvas, colour, colour, 0.8)
        self._surface.rect(left, y, width, _TAG_HEIGHT, _TAG_HEIGHT / 2, swatch)
        self._surface.text(left + width / 2, y + 11, text, _TAG_SIZE, swatch.text, width - 4, anchor="middle")
        return width


def block_colour(colouring: Colouring, item: Item, palette: Palette) -> str:
    """One colour for a box that is too small for a fill and an outline."""
    if colouring.overlay.heat:
        return mix(colouring.swatch(item, palette).fill, palette.edge, 0.25)
    device, path = colouring.place(item)
    strength = {"fallback": 1.0, "host": 0.3, "removed": 0.25}.get(path or "", 0.6)
    return mix(palette.canvas, palette.device(device), strength)
