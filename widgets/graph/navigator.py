"""Selection, folding and camera moves: everything that the user does in a graph view."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal

from ...diagram.layout.folding import Folding
from ...diagram.layout.items import Item
from ...diagram.layout.picking import nearest_boxes
from .canvas import Canvas, Hit
from .scene_controller import SceneController


class Navigator(QObject):
    nodes_selected = Signal(list)
    edge_selected = Signal(str)
    activated = Signal()

    def __init__(self, canvas: Canvas, controller: SceneController) -> None:
        super().__init__(canvas)
        self._canvas, self._controller = canvas, controller
        self._alternatives: list[Item] = []
        """The other producers or consumers at the last step."""
        self._was_control = False
        """A double click on a button must not undo its first click."""
        canvas.clicked.connect(self._click)
        canvas.double_clicked.connect(self._double_click)

    @property
    def focus(self) -> Item | None:
        return self._canvas.highlight.focus

    def select_nodes(self, nodes: Sequence[str]) -> None:
        self._controller.select(nodes)
        self._controller.fly_to(nodes)
        self.nodes_selected.emit(list(nodes))

    def select(self, item: Item | None) -> None:
        if not (scene := self._controller.scene):
            return
        if item and item.kind in ("input", "output"):
            self._controller.select([], item.id, item)
            self.edge_selected.emit(item.id)
            return
        nodes = scene.outline.nodes(item) if item else []
        if item and item.kind == "function":
            nodes.insert(0, item.id)
        self._controller.select(nodes, None, item)
        self.nodes_selected.emit(nodes)

    def select_edge(self, tensor: str) -> None:
        self._controller.select([], tensor)
        self.edge_selected.emit(tensor)

    def _click(self, hit: Hit) -> None:
        self._was_control = hit.control is not None
        if hit.box and hit.control:
            self._use_control(hit)
        elif hit.edges:
            self.select_edge(hit.edges[0][2])
        else:
            self.select(hit.box.item if hit.box else None)

    def _double_click(self, hit: Hit) -> None:
        if hit.control in ("previous", "next"):
            self._use_control(hit)
        elif hit.edges or (hit.box and not hit.box.item.children):
            self.activated.emit()
        elif not self._was_control and (box := hit.box or hit.frame) and box.item.children:
            self.toggle(box.item)

    def _use_control(self, hit: Hit) -> None:
        assert hit.box
        if hit.control == "toggle":
            self.toggle(hit.box.item)
        elif hit.control == "unroll":
            self.toggle_copies(hit.box.item)
        else:
            self.turn(1 if hit.control == "next" else -1, hit.box.item)

    def toggle(self, item: Item | None = None) -> None:
        if (item := item or self.focus) and item.children:
            self._controller.refold(item, lambda f: f.closing(item) if item in f.opened else f.opening(item))

    def open_all(self, item: Item | None = None) -> None:
        if scene := self._controller.scene:
            self._controller.refold(item, lambda folding: folding.opening_all(item or scene.outline.root))

    def fold_around(self) -> None:
        """Fold the selected group, or else the one around the selection, and select it."""
        if (scene := self._controller.scene) and (item := self._start()):
            group = item if item in scene.folding.opened else scene.outline.around(item)[-1]
            if group is not scene.outline.root:
                self.select(group)
                self._controller.refold(group, lambda folding: folding.closing(group))

    def repeat_around(self, item: Item | None) -> Item | None:
        if not (scene := self._controller.scene) or not item:
            return None
        return next((each for each in [item, *scene.outline.around(item)[::-1]] if each.kind == "repeat"), None)

    def toggle_copies(self, item: Item | None = None) -> None:
        if repeat := self.repeat_around(item or self._start()):
            self._controller.refold(
                repeat, lambda f: f.closing(repeat).opening(repeat) if repeat in f.unrolled else f.unrolling(repeat)
            )

    def turn(self, direction: int, item: Item | None = None) -> None:
        if repeat := self.repeat_around(item or self._start()):

            def turned(folding: Folding) -> Folding:
                page = (folding.pages.get(repeat, 0) + direction) % len(repeat.children)
                return folding.turned(repeat, page).opening(repeat)

            self._controller.refold(repeat, turned, follow=False)

    def _start(self) -> Item | None:
        """The selected item, or else the one in the middle of the view."""
        scene, highlight = self._controller.scene, self._canvas.highlight
        if not scene or not scene.outline.leaves:
            return None
        if highlight.focus or highlight.positions:
            return scene.box_for(highlight.focus or scene.outline.leaves[highlight.positions[0]]).item
        return nearest_boxes(scene, *self._canvas.camera[:2])[0].item

    def _go(self, item: Item) -> None:
        self.select(item)
        self._controller.reveal(item)
        self._canvas.setFocus()

    def next_fallback(self, direction: int = 1) -> None:
        colouring = self._canvas.colouring
        if not colouring or not (fallbacks := colouring.fallbacks):
            return
        focus = self.focus
        if direction > 0:
            index = (bisect_left if focus.children else bisect_right)(fallbacks, focus.start) if focus else 0
        else:
            index = (bisect_left(fallbacks, focus.stop if focus.children else focus.start) if focus else 0) - 1
        self._go(colouring.scene.outline.leaves[fallbacks[index % len(fallbacks)]])

    def follow(self, downstream: bool) -> None:
        """To a producer or consumer: from a node to the very node, from a folded group to the next box."""
        scene, item, highlight = self._controller.scene, self.focus or self._start(), self._canvas.highlight
        if not scene or not item:
            return
        outline = scene.outline
        if highlight.focus or highlight.positions:
            edges = outline.leaving(item) if downstream else outline.entering(item)
        elif not (edges := sorted(highlight.edges)):
            self._go(item)
            return
        found = [outline.leaves[edge[1] if downstream else edge[0]] for edge in edges]
        if item.children and highlight.focus:
            found = [scene.box_for(leaf).item for leaf in found]
        if found:
            self._alternatives = list(dict.fromkeys(found))
            self._go(self._alternatives[0])

    def sideways(self, direction: int) -> None:
        """To another producer or consumer of the last step, or else to the nearest box on that side."""
        scene, item = self._controller.scene, self._start()
        if not scene or not item:
            return
        choices = self._alternatives
        if len(choices) > 1 and item in choices:
            self._go(choices[(choices.index(item) + direction) % len(choices)])
            return
        box = scene.box_for(item)
        siblings = scene.box_for(scene.outline.around(item)[-1]).children
        beside = [other for other in siblings if (other.x - box.x) * direction > box.width / 2]
        if beside:
            self._go(min(beside, key=lambda other: abs(other.x - box.x) + 4 * abs(other.y - box.y)).item)
