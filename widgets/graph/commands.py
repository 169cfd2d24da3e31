"""The graph view's actions, their keys, and its context menu."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from .canvas import Canvas, Hit
from .navigator import Navigator
from .scene_controller import SceneController
from .search_box import SearchBox

_ZOOM_STEP = 1.3
_PAN_STEP = 120


def make_commands(
    canvas: Canvas, controller: SceneController, navigator: Navigator, search: SearchBox
) -> dict[str, QAction]:
    """Those for menus. The keys that pan are added to the canvas only."""

    def action(title: str, keys: str, run: Callable[[], object]) -> QAction:
        made = QAction(title, canvas)
        made.setShortcuts([QKeySequence(key) for key in keys.split()])
        made.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        made.setToolTip(f"{title} ({made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})")
        made.triggered.connect(lambda: run())
        canvas.addAction(made)
        return made

    def find() -> None:
        search.setFocus()
        search.selectAll()

    for key, across, down in (("Left", -1, 0), ("Right", 1, 0), ("Up", 0, -1), ("Down", 0, 1)):
        action("Pan", f"Shift+{key}", partial(canvas.pan, across * _PAN_STEP, down * _PAN_STEP))
    action("Page up", "PgUp", lambda: canvas.pan(0, -0.85 * canvas.height()))
    action("Page down", "PgDown", lambda: canvas.pan(0, 0.85 * canvas.height()))
    return {
        "find": action("Find", "Ctrl+F /", find),
        "next_match": action("Next match", "F3", partial(search.step, 1)),
        "previous_match": action("Previous match", "Shift+F3", partial(search.step, -1)),
        "next_fallback": action("Next fallback", "N", navigator.next_fallback),
        "previous_fallback": action("Previous fallback", "Shift+N", partial(navigator.next_fallback, -1)),
        "producer": action("Go to producer", "Up", partial(navigator.follow, False)),
        "consumer": action("Go to consumer", "Down", partial(navigator.follow, True)),
        "left": action("Go left", "Left", partial(navigator.sideways, -1)),
        "right": action("Go right", "Right", partial(navigator.sideways, 1)),
        "toggle": action("Open or fold group", "Return Enter Space", navigator.toggle),
        "fold": action("Fold enclosing group", "Backspace", navigator.fold_around),
        "next_copy": action("Next copy of layer", "]", partial(navigator.turn, 1)),
        "previous_copy": action("Previous copy of layer", "[", partial(navigator.turn, -1)),
        "all_copies": action("Show all copies or one", "U", navigator.toggle_copies),
        "unfold_all": action("Unfold all", "Shift+U", navigator.open_all),
        "overview": action("Overview", "Home O", controller.show_overview),
        "fit": action("Fit", "F", controller.fit),
        "zoom_in": action("Zoom in", "+ = Ctrl++ Ctrl+=", partial(canvas.zoom_by, _ZOOM_STEP)),
        "zoom_out": action("Zoom out", "- Ctrl+-", partial(canvas.zoom_by, 1 / _ZOOM_STEP)),
        "actual_size": action("Actual size", "0 Ctrl+0", lambda: canvas.zoom_by(1 / canvas.camera.zoom)),
    }


def widen_keys(commands: dict[str, QAction], is_only_view: bool) -> None:
    """The only graph in a window can be searched wherever the focus is."""
    context = Qt.ShortcutContext.WindowShortcut if is_only_view else Qt.ShortcutContext.WidgetShortcut
    for name in ("find", "next_match", "previous_match", "next_fallback", "previous_fallback"):
        commands[name].setShortcutContext(context)


def fill_menu(
    menu: QMenu, hit: Hit, controller: SceneController, navigator: Navigator, commands: dict[str, QAction]
) -> None:
    scene, box = controller.scene, hit.box or hit.frame
    if scene and box:
        item = box.item
        if item.children:
            menu.addAction("Fold" if box.plan else "Open", lambda: navigator.toggle(item))
            menu.addAction("Unfold everything inside", lambda: navigator.open_all(item))
        else:
            name = scene.outline.graph.label(item.id) if item.kind == "node" else item.title
            menu.addAction("Copy name", lambda: QApplication.clipboard().setText(name))
            menu.addActions([commands["producer"], commands["consumer"]])
            if hit.frame:
                menu.addAction(commands["fold"])
        if repeat := navigator.repeat_around(item):
            title = "Show one copy" if repeat in scene.folding.unrolled else "Show all copies"
            menu.addAction(title, lambda: navigator.toggle_copies(repeat))
        menu.addSeparator()
    menu.addActions([commands["overview"], commands["unfold_all"], commands["fit"]])
    menu.addSeparator()
