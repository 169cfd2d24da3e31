import copy
import gc
import weakref
from dataclasses import replace

import pytest
from graphs import Sketch, node_named, placement, transformer
from onnxscope.diagram.painting.colouring import Heat
from onnxscope.diagram.palette import DARK, LIGHT
from onnxscope.widgets.graph.camera import area_of
from onnxscope.widgets.graph.tooltips import box_tip
from onnxscope.widgets.graph.view import GraphView
from onnxscope.widgets.theme import theme
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QTextDocument, QWheelEvent
from PySide6.QtWidgets import QApplication, QPushButton, QSplitter, QWidget

LEFT = Qt.MouseButton.LeftButton


class User:
    def __init__(self, qtbot, graph):
        self.qtbot, self.graph, self.view = qtbot, graph, GraphView()
        self.canvas = self.view.canvas
        qtbot.addWidget(self.view)
        self.view.resize(900, 700)
        self.view.show()
        self.view.activateWindow()
        self.view.setFocus()
        qtbot.waitUntil(self.canvas.hasFocus)
        self.view.set_graph(graph)
        self.wait()

    def wait(self):
        self.view.finish()
        self.qtbot.waitUntil(lambda: not self.view.is_busy)

    def node(self, name):
        return node_named(self.graph, name)

    def box(self, title_or_id):
        return next((box for item, box in self.view.scene.boxes.items() if title_or_id in (item.title, item.id)), None)

    def area(self, title_or_id):
        return self.canvas.camera.to_view(area_of([self.box(title_or_id)]), self.canvas.size())

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.canvas, key, modifier)
        self.wait()

    def fly_to(self, *nodes):
        self.view.fly_to(nodes)
        self.wait()

    def fill(self, node):
        area = self.area(node)
        image = self.canvas.grab().toImage()
        return image.pixelColor(
            (QPointF(area.left() + 4, area.center().y()) * image.devicePixelRatio()).toPoint()
        ).name()

    def colours(self):
        image = self.canvas.grab().toImage()
        return {image.pixelColor(x, y).name() for x in range(300, 600, 2) for y in range(0, 700, 2)}


@pytest.fixture
def user(qtbot):
    theme().apply("light")
    return User(qtbot, transformer(8))


def test_opens_at_an_overview_that_fits_and_announces_each_first_paint(qtbot, user):
    assert user.canvas.camera.visible(user.canvas.size()).contains(area_of([user.view.scene.root]))
    assert user.box("layer.0–7") and not user.box("layer.1")
    with qtbot.waitSignal(user.view.graph_painted):
        user.view.set_graph(transformer(1))
    with qtbot.waitSignal(user.view.colours_painted):
        user.view.set_placement(placement(user.view.graph))


def test_colours_reach_the_screen_in_both_themes(user):
    softmax, add = user.node("/layer.3/attention/Softmax"), user.node("/layer.3/attention/Add")
    user.view.set_placement(placement(user.graph, {softmax}))
    user.fly_to(softmax)
    for mode, palette in (("dark", DARK), ("light", LIGHT)):
        theme().apply(mode)
        user.wait()
        assert (user.fill(softmax), user.fill(add)) == (palette.device("cpu"), palette.swatch("gpu", "fast").fill)
    assert user.view.legend.lines == ["GPU  80", "CPU, fallback  1"]

    user.view.set_heat(Heat({softmax: 1.0, add: 4.0}, "Time"))
    user.view.set_marks({add: "added"})
    user.wait()
    assert (user.fill(softmax), user.fill(add)) == (LIGHT.heat(0.5), LIGHT.heat(1))
    assert user.view.legend.lines == ["Holds a fallback", "Added  1", "Time"]


def test_a_fallback_shows_in_a_hidden_copy_and_from_far_out(qtbot, user):
    user.view.set_graph(graph := transformer(150))
    user.view.set_placement(placement(graph))
    user.wait()
    assert LIGHT.device("cpu") not in user.colours()
    user.view.set_placement(placement(graph, {node_named(graph, "/layer.77/mlp/Relu")}))
    user.wait()
    assert LIGHT.device("cpu") in user.colours()
    user.press(Qt.Key.Key_U, Qt.KeyboardModifier.ShiftModifier)
    user.press(Qt.Key.Key_F)
    assert user.canvas.camera.zoom < 0.01
    assert LIGHT.device("cpu") in user.colours()


def test_clicks_select_nodes_edges_and_nothing(qtbot, user):
    softmax = user.node("/layer.2/attention/Softmax")
    user.fly_to(softmax)
    area = user.area(softmax)
    with qtbot.waitSignal(user.view.nodes_selected) as node:
        qtbot.mouseClick(user.canvas, LEFT, pos=area.center().toPoint())
    with qtbot.waitSignal(user.view.edge_selected) as edge:
        qtbot.mouseClick(user.canvas, LEFT, pos=QPointF(area.center().x(), area.bottom() + 6).toPoint())
    with qtbot.waitSignal(user.view.nodes_selected) as nothing:
        qtbot.mouseClick(user.canvas, LEFT, pos=QPoint(3, 350))
    assert (node.args, edge.args, nothing.args) == ([[softmax]], user.graph.node[softmax].outputs, [[]])


def test_a_double_click_opens_a_group_and_backspace_folds_it(qtbot, user):
    relu = user.node("/layer.0/mlp/Relu")
    user.fly_to(relu)
    user.view.set_selection([relu])
    user.press(Qt.Key.Key_Backspace)
    assert not user.box(relu) and len(user.view.selected_nodes) == 4
    qtbot.mouseDClick(user.canvas, LEFT, pos=user.area("mlp").center().toPoint())
    user.wait()
    assert user.canvas.rect().contains(user.area(relu).toRect())


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(qtbot, user):
    before = user.area("x").center()
    qtbot.mousePress(user.canvas, LEFT, pos=QPoint(100, 300))
    qtbot.mouseMove(user.canvas, QPoint(160, 340))
    qtbot.mouseRelease(user.canvas, LEFT, pos=QPoint(160, 340))
    point, zoom = user.area("x").center(), user.canvas.camera.zoom
    assert (point - before).toPoint() == QPoint(60, 40)
    plain = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(user.canvas, QWheelEvent(point, point, QPoint(), QPoint(0, 480), *plain))
    assert user.canvas.camera.zoom > 2 * zoom
    assert (user.area("x").center() - point).manhattanLength() < 1
    assert not user.view.minimap.is_blank
    middle = user.view.minimap.mapped(area_of([user.view.scene.root])).center()
    qtbot.mouseClick(user.view.minimap, LEFT, pos=middle.toPoint())
    assert user.canvas.camera.y == pytest.approx(user.view.scene.root.height / 2, rel=0.05)


def test_keys_walk_fallbacks_producers_consumers_and_copies(user):
    first, second = user.node("/layer.2/attention/MatMul"), user.node("/layer.6/mlp/Relu")
    user.view.set_placement(placement(user.graph, {first, second}))
    user.wait()
    visited = []
    for key in "N", "N", "N", "Up", "Right", "Down":
        user.press(getattr(Qt.Key, f"Key_{key}"))
        visited += user.view.selected_nodes
        assert user.canvas.rect().contains(user.area(visited[-1]).toRect())
    query, key = (user.graph.producer[tensor].id for tensor in user.graph.node[first].inputs)
    assert visited == [first, second, first, query, key, first]
    user.press(Qt.Key.Key_BracketRight)
    assert user.box(user.node("/layer.3/attention/MatMul")) and not user.box("layer.2")
    user.press(Qt.Key.Key_U)
    assert all(user.box(f"layer.{layer}") for layer in range(8))


def test_search_flies_to_the_match_and_f3_goes_on(qtbot, user):
    user.press(Qt.Key.Key_F, Qt.KeyboardModifier.ControlModifier)
    qtbot.keyClicks(QApplication.focusWidget(), "softmax")
    with qtbot.waitSignal(user.view.nodes_selected):
        qtbot.keyClick(user.view.search, Qt.Key.Key_Return)
    assert user.view.search.results.item(0).text() == "Select 8 matches"
    user.wait()
    for layer in (1, 2):
        user.press(Qt.Key.Key_F3)
        assert user.view.selected_nodes == [user.node(f"/layer.{layer}/attention/Softmax")]
        assert user.canvas.rect().contains(user.area(user.view.selected_nodes[0]).toRect())


def test_the_only_graph_in_a_window_is_searched_wherever_the_focus_is(qtbot, user):
    window = QSplitter()
    qtbot.addWidget(window)
    window.addWidget(button := QPushButton())
    window.addWidget(view := GraphView())
    view.set_graph(user.graph)
    view.finish()
    window.show()
    window.activateWindow()
    button.setFocus()
    qtbot.waitUntil(button.hasFocus)
    qtbot.keyClick(button, Qt.Key.Key_F, Qt.KeyboardModifier.ControlModifier)
    assert view.search.hasFocus()


def test_shapes_arriving_later_move_nothing(user):
    user.fly_to(user.node("/layer.5/mlp/Relu"))
    scene, camera, shaped = user.view.scene, user.canvas.camera, copy.deepcopy(user.graph)
    user.view.set_graph(shaped)
    user.wait()
    assert (user.view.scene, user.canvas.camera) == (scene, camera)
    assert scene.outline.graph is shaped


def test_another_version_of_the_graph_keeps_the_nodes_in_view_in_place(user):
    relu = user.node("/layer.5/mlp/Relu")
    fused = replace(user.graph, nodes=[node for node in user.graph.nodes if node.op_type != "Softmax"])
    user.fly_to(relu)
    scene, place = user.view.scene, user.area(relu).center()
    user.view.prepare([fused])
    for graph in (fused, user.graph):
        user.view.set_graph(graph, keep_view=True)
        user.wait()
        assert user.view.scene.outline.graph is graph
        assert (user.area(relu).center() - place).manhattanLength() < 1
    assert user.view.scene is scene


def test_linked_views_pan_and_fold_together_and_keep_their_own_colours(qtbot, user):
    other, relu = User(qtbot, user.graph), user.node("/layer.4/mlp/Relu")
    other.view.set_placement(placement(user.graph, {relu}))
    user.view.link(other.view)
    user.fly_to(relu)
    other.wait()
    other.canvas.pan(30, 20)
    user.wait()
    other.wait()
    assert other.area(relu) == user.area(relu)
    assert (user.fill(relu), other.fill(relu)) == (LIGHT.raised, LIGHT.device("cpu"))


def test_the_context_menu_takes_further_actions(qtbot, user):
    point = user.area("n0").center().toPoint()
    with qtbot.waitSignal(user.view.context_menu_requested) as asked:
        QApplication.sendEvent(user.canvas, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, point))
    menu, nodes, _ = asked.args
    assert nodes == ["n0"] and "Copy name" in [action.text() for action in menu.actions()]
    menu.close()


def test_markup_in_a_name_stays_text(user):
    sketch = Sketch("x")
    graph = sketch.graph(sketch.op("", "Relu", "x"))
    graph.nodes[0].name = "<b>bold</b> & <img src=x>"
    user.view.set_graph(graph)
    user.wait()
    document = QTextDocument()
    document.setHtml(box_tip(user.canvas.colouring, user.box("n0"), None))
    assert graph.nodes[0].name in document.toPlainText()


def test_clearing_lets_go_of_the_graph_without_a_collection(user):
    graph = transformer(9)
    user.view.set_graph(graph)
    user.fly_to("n5")
    user.press(Qt.Key.Key_Down)
    reference = weakref.ref(graph)
    gc.disable()
    try:
        del graph
        user.view.set_graph(None)
        for action in user.view.commands.values():
            action.trigger()
        assert reference() is None
    finally:
        gc.enable()


def test_a_group_takes_the_colour_of_most_of_its_nodes(user):
    for spared, place in ((["Relu"], ("cpu", "fallback")), (["Relu", "Gemm", "Sum"], ("gpu", "fast"))):
        fallen = {node.id for node in user.graph.nodes if node.op_type not in spared}
        user.view.set_placement(placement(user.graph, fallen))
        user.wait()
        assert user.canvas.colouring.place(user.box("layer.0–7").item) == place


@pytest.mark.parametrize("width", [260, 900])
def test_nothing_lies_on_the_graph(user, width):
    user.view.set_placement(placement(user.graph))
    user.view.resize(width, 400)
    user.wait()
    user.canvas.zoom_by(4)
    user.wait()
    assert user.view.legend.isVisible() and user.view.search.isVisible()
    corners = user.canvas.geometry()
    for part in user.view.findChildren(QWidget):
        if part.isVisible() and part is not user.canvas:
            assert not corners.intersects(part.rect().translated(part.mapTo(user.view, QPoint())))


def test_no_tile_of_the_other_theme_stands_in(user, monkeypatch):
    for limit in ("_FRAME_SECONDS", "_FIRST_FRAME_SECONDS"):
        monkeypatch.setattr(f"onnxscope.widgets.graph.tiles.{limit}", 0)
    theme().apply("dark")
    image = user.canvas.grab().toImage()
    theme().apply("light")
    assert LIGHT.canvas not in {image.pixelColor(x, y).name() for x in range(0, 700, 20) for y in range(0, 600, 20)}
