"""Connects the layout thread to the canvas, and decides where the camera goes when the scene changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from ...diagram.layout.folding import Folding
from ...diagram.layout.items import Item
from ...diagram.layout.outline import Outline
from ...diagram.layout.picking import nearest_boxes
from ...diagram.layout.scene import Box, Scene
from ...diagram.painting.colouring import Highlight, highlight_of
from ...model.graph import Graph
from .camera import READABLE_ZOOM, Camera, area_of, fitting
from .canvas import Canvas
from .layout_thread import LayoutRequest, LayoutThread, Refold

_SMALLEST_OVERVIEW = (800, 560)
_FARTHEST_FIRST_LOOK = 0.45
_MOST_GROUPS_OPENED = 4


class SceneController(QObject):
    changed = Signal()
    """The canvas has a new scene, colouring or highlight."""
    refolded = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.layouts = LayoutThread(self)
        self.nodes: list[str] = []
        self.tensor: str | None = None
        self.is_fitted = True
        """The camera follows the size of the view until something moves it."""
        self._canvas = canvas
        self._focus: Item | None = None
        self._pivot: Item | None = None
        """The group that stays in place on screen through the next change of folding."""
        self._then: Callable[[Scene], None] | None = None
        """The camera move to make once the layout thread is idle."""
        self.layouts.delivered.connect(self._show)
        canvas.steered.connect(self._release)

    @property
    def scene(self) -> Scene | None:
        return self._canvas.colouring.scene if self._canvas.colouring else None

    def ask(self, **changes: Any) -> None:
        self.layouts.ask(replace(self.layouts.request, **changes))

    def show_graph(self, graph: Graph | None, keep_view: bool) -> None:
        if graph is None:
            self.nodes, self.tensor, self._focus, self._pivot, self._then = [], None, None, None, None
            self.layouts.ask(LayoutRequest())
        elif keep_view and self.layouts.request.graph:
            self.ask(graph=graph)
        else:
            self.ask(graph=graph, overview_size=self._overview_size())

    def show_overview(self) -> None:
        self._then = None
        self.ask(overview_size=self._overview_size(), restart=True, refolds=())

    def _overview_size(self) -> tuple[float, float]:
        size = self._canvas.size()
        width, height = max(size.width(), _SMALLEST_OVERVIEW[0]), max(size.height(), _SMALLEST_OVERVIEW[1])
        return width / READABLE_ZOOM, (height - 32) / READABLE_ZOOM

    def select(self, nodes: Sequence[str], tensor: str | None = None, focus: Item | None = None) -> None:
        self.nodes, self.tensor, self._focus = list(nodes), tensor, focus
        self._present()

    def refold(self, pivot: Item | None, change: Callable[[Folding], Folding], follow: bool = True) -> None:
        scene = self.scene
        self._pivot, self.is_fitted = pivot, False
        self._then = (lambda scene: self._make_room(scene, pivot)) if pivot and follow else None
        self._refold(lambda outline, folding: change(folding) if scene and outline is scene.outline else folding)

    def _refold(self, refold: Refold) -> None:
        self.ask(refolds=(*self.layouts.request.refolds, refold))

    def reveal(self, item: Item) -> None:
        """Unfold down to an item, and move no more than shows it."""
        if not (shown := self.scene):
            return

        def arrive(scene: Scene) -> None:
            if scene.outline is shown.outline:
                area, camera, size = area_of([scene.box_for(item)]), self._canvas.camera, self._canvas.size()
                if camera.zoom >= READABLE_ZOOM and item in shown.boxes:
                    self._canvas.fly(camera.including(area.adjusted(0, -60, 0, 60), size))
                else:
                    self._canvas.fly(fitting(area, size, max(camera.zoom, 0.9)))

        self.refold(None, lambda folding: folding.showing(shown.outline, [item]))
        self._then = arrive

    def fly_to(self, nodes: Sequence[str]) -> None:
        nodes = list(nodes)
        if not nodes:
            return
        targets: list[Item] = []

        def unfold(outline: Outline, folding: Folding) -> Folding:
            targets[:] = _worth_showing(outline, outline.items(nodes))
            return folding.showing(outline, targets)

        def arrive(scene: Scene) -> None:
            if boxes := [scene.boxes[item] for item in targets if item in scene.boxes]:
                self.is_fitted = False
                self._canvas.fly(self._framing(boxes))

        self._pivot, self._then = None, arrive
        self._refold(unfold)

    def fit(self) -> None:
        if scene := self.scene:
            self.is_fitted = False
            self._canvas.fly(self._whole(scene))

    def refit(self) -> None:
        if self.is_fitted:
            self._first_look()

    def mirror(self, scene: Scene, leader: Canvas) -> None:
        """Fold as a linked view has, and then look where it does."""
        self._then = lambda _: self._canvas.look(leader.camera)
        self.ask(mirror=scene)

    def _first_look(self) -> None:
        """The whole graph or, where that would be too small to read, its start."""
        if not (scene := self.scene):
            return
        root, size = scene.root, self._canvas.size()
        camera = self._whole(scene)
        if camera.zoom < _FARTHEST_FIRST_LOOK:
            top = min(root.children, key=lambda box: box.y)
            x = root.width / 2 if root.width * READABLE_ZOOM < size.width() else top.x + top.width / 2
            camera = Camera(x, size.height() / 2 / READABLE_ZOOM, READABLE_ZOOM)
        self.is_fitted = True
        self._canvas.look(camera)

    def _whole(self, scene: Scene, closest: float = 1.15) -> Camera:
        return fitting(area_of([scene.root]), self._canvas.size(), closest)

    def _release(self) -> None:
        self.is_fitted, self._then = False, None

    def _framing(self, boxes: Sequence[Box]) -> Camera:
        """The first box, and as many of the others as fit with it at a zoom that can be read."""
        size, closest = self._canvas.size(), max(1.0, min(1.5, self._canvas.camera.zoom))
        area = area_of(boxes[:1])
        for box in boxes[1:200]:
            wider = area | area_of([box])
            if fitting(wider.adjusted(-30, -40, 30, 40), size).zoom >= READABLE_ZOOM:
                area = wider
        return fitting(area.adjusted(-30, -40, 30, 40), size, closest)

    def _make_room(self, scene: Scene, item: Item) -> None:
        if item in scene.boxes:
            area, camera, size = area_of([scene.boxes[item]]), self._canvas.camera, self._canvas.size()
            closest = max(camera.zoom, READABLE_ZOOM) if scene.boxes[item].plan else camera.zoom
            whole = self._whole(scene, closest)
            if whole.zoom >= min(closest, READABLE_ZOOM):
                self._canvas.fly(whole)
                return
            zoom = min(closest, max(READABLE_ZOOM, fitting(area.adjusted(-30, -30, 30, 30), size).zoom))
            self._canvas.fly(camera.zoomed(zoom, area.center().x(), area.top()).including(area, size))

    def _present(self) -> None:
        colouring = self.layouts.colouring
        outline = colouring.scene.outline if colouring else None
        highlight = highlight_of(outline, self.nodes, self.tensor, self._focus) if outline else Highlight()
        self._canvas.present(colouring, highlight)
        self.changed.emit()

    def _show(self) -> None:
        before, request = self.scene, self.layouts.served
        scene = self.layouts.colouring.scene if self.layouts.colouring else None
        is_other_graph = not (before and scene and before.outline is scene.outline)
        if is_other_graph:
            self._focus = self._pivot = None
        if scene is not before:
            self._canvas.land()
        self._present()
        if not scene:
            return
        if not before or request.restart or (request.overview_size and is_other_graph):
            self._first_look()
        elif scene is not before and not request.mirror:
            self.is_fitted = False
            self._canvas.look(self._canvas.camera.moved(*self._shift(before, scene)))
        if scene is not before and (request.refolds or request.restart):
            self.refolded.emit()
        if self._then and not self.layouts.is_busy:
            then, self._then = self._then, None
            then(scene)

    def _shift(self, before: Scene, after: Scene) -> tuple[float, float]:
        """How far the pivot has moved, or else the box nearest to the middle of the view that both scenes have."""
        pivots = [before.boxes[self._pivot]] if self._pivot in before.boxes else []
        for old in pivots or nearest_boxes(before, *self._canvas.camera[:2]):
            item: Item | None = old.item
            if before.outline is not after.outline:
                leaves = before.outline.leaves[old.item.start : old.item.stop]
                item = next(filter(None, (after.outline.item_of.get(leaf.id) for leaf in leaves)), None)
            if item:
                new = after.box_for(item)
                return new.x + new.width / 2 - old.x - old.width / 2, new.y - old.y
        return 0, 0


def _worth_showing(outline: Outline, items: list[Item]) -> list[Item]:
    """Nodes all over a model would unfold all of it: open the first few places, and leave the rest ringed."""
    if not items:
        return []
    around = outline.enclosing(min(item.start for item in items), max(item.stop for item in items) - 1)
    if len(items) > 12 and sum(item.size for item in items) >= around.size and around is not outline.root:
        return [around]
    first = outline.around(items[0])
    copies = [(group, group.children[group.child_index(items[0].start)]) for group in first if group.kind == "repeat"]
    found, parents = [], set()
    for item in items[:2000]:
        if not any(repeat.holds(item.start) and not copy.holds(item.start) for repeat, copy in copies):
            parents.add(outline.around(item)[-1])
            if len(parents) > _MOST_GROUPS_OPENED:
                break
            found.append(item)
    return found
