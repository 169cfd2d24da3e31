"""The painted area: shows a scene through a camera, and turns the mouse into camera moves and hits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEasingCurve, QEvent, QPoint, QPointF, Qt, QTimer, QVariantAnimation, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from ...diagram.layout.outline import Edge
from ...diagram.layout.picking import edges_at
from ...diagram.layout.plan import HEADER
from ...diagram.layout.scene import Box
from ...diagram.painting.boxes import Control, control_at, corner_radius
from ...diagram.painting.colouring import Colouring, Highlight
from ...diagram.painting.painter import ScenePainter
from ...diagram.painting.surface import Bounds
from ..theme import theme
from .camera import CLOSEST_ZOOM, Camera, area_of, fitting
from .qt_surface import QtSurface
from .tiles import Tiles
from .tooltips import box_tip, edge_tip

_FLIGHT_MS = 220


class Hit(NamedTuple):
    box: Box | None = None
    control: Control | None = None
    edges: Sequence[Edge] = ()
    frame: Box | None = None
    """The innermost open group around the point."""


class Canvas(QWidget):
    clicked = Signal(object)
    double_clicked = Signal(object)
    menu_requested = Signal(object, QPoint)
    moved = Signal()
    resized = Signal()
    steered = Signal()
    """The user moved the camera."""
    painted = Signal()
    """The whole picture is on screen."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.colouring: Colouring | None = None
        self.highlight = Highlight()
        self.camera = Camera()
        self.is_whole = False
        self._tiles = Tiles()
        self._hovered: Box | None = None
        self._press: QPointF | None = None
        self._dragging = False
        self._last_hit: Hit | None = None
        self._route = (self.camera, self.camera)
        self.flight = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=_FLIGHT_MS)
        self.flight.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self.flight.valueChanged.connect(self._fly_on)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAccessibleName("Graph")
        theme().changed.connect(self._recolour)

    def present(self, colouring: Colouring | None, highlight: Highlight) -> None:
        moved = not (colouring and self.colouring and colouring.scene is self.colouring.scene)
        self.colouring, self.highlight, self._hovered = colouring, highlight, None
        self._last_hit = None if moved else self._last_hit
        self._repaint_all(moved)

    def _recolour(self) -> None:
        """Tiles in the other theme would stand in as a chequerboard."""
        self._repaint_all(moved=True)

    def _repaint_all(self, moved: bool = False) -> None:
        self._tiles.invalidate(moved)
        self.is_whole = False
        self.update()

    def look(self, camera: Camera) -> None:
        self.flight.stop()
        self._place(camera)

    def steer(self, camera: Camera) -> None:
        self.steered.emit()
        self.look(camera)

    def fly(self, camera: Camera) -> None:
        """Glides there if that is near enough to follow with the eye."""
        distance = math.dist(camera[:2], self.camera[:2]) * min(camera.zoom, self.camera.zoom)
        if not self.isVisible() or distance > 4 * self.height() or camera == self.camera:
            self.look(camera)
        else:
            self.flight.stop()
            self._route = (self.camera, camera)
            self.flight.start()

    def land(self) -> None:
        if self.is_flying:
            self.look(self._route[1])

    @property
    def is_flying(self) -> bool:
        return self.flight.state() == QVariantAnimation.State.Running

    def _fly_on(self, amount: float) -> None:
        start, end = self._route
        self._place(end if amount >= 1 else start.towards(end, amount))

    def _place(self, camera: Camera) -> None:
        if self.colouring:
            # Some of the graph always stays in view.
            root = self.colouring.scene.root
            across, down = self.width() * 0.42 / camera.zoom, self.height() * 0.42 / camera.zoom
            x, y = min(root.width + across, max(-across, camera.x)), min(root.height + down, max(-down, camera.y))
            camera = Camera(x, y, camera.zoom)
        if camera != self.camera:
            self.camera, self.is_whole = camera, False
            self.update()
            self.moved.emit()

    def pan(self, across: float, down: float) -> None:
        """By logical pixels."""
        self.steer(self.camera.moved(across / self.camera.zoom, down / self.camera.zoom))

    def zoom_by(self, factor: float, point: QPointF | None = None) -> None:
        if self.colouring:
            farthest = min(0.5, self.camera.zoom, fitting(area_of([self.colouring.scene.root]), self.size()).zoom * 0.8)
            zoom = min(CLOSEST_ZOOM, max(farthest, self.camera.zoom * factor))
            x, y = self.camera[:2] if point is None else self.camera.to_scene(point, self.size())
            self.steer(self.camera.zoomed(zoom, x, y))

    def hit(self, point: QPointF) -> Hit:
        if not self.colouring:
            return Hit()
        x, y = self.camera.to_scene(point, self.size())
        root, *boxes = self.colouring.scene.boxes_at(x, y)
        if boxes and not boxes[-1].plan:
            return Hit(boxes[-1], control_at(boxes[-1], x, y), frame=boxes[-2] if len(boxes) > 1 else None)
        frame = boxes[-1] if boxes else None
        edges = edges_at(frame or root, x, y, min(24.0, 5 / self.camera.zoom))
        if frame and not edges and y - frame.y < max(HEADER, 16 / self.camera.zoom):
            return Hit(frame, control_at(frame, x, y), frame=frame)
        return Hit(edges=edges, frame=frame)

    def _draw(self, surface: QtSurface, zoom: float, bounds: Bounds) -> None:
        if self.colouring:
            ScenePainter(self.colouring, theme().palette, self.highlight, surface, zoom).draw(bounds)

    def paintEvent(self, event: QPaintEvent) -> None:
        palette = theme().palette
        with QPainter(self) as painter:
            if not self.colouring:
                painter.fillRect(self.rect(), QColor(palette.canvas))
                self.is_whole = True
                return
            root = self.colouring.scene.root
            extent = (root.width, root.height)
            self.is_whole = self._tiles.paint(painter, self.camera, self.size(), extent, palette.canvas, self._draw)
            if box := self._hovered:
                radius = (corner_radius(box) + 2) * self.camera.zoom
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor(palette.muted), 1))
                area = self.camera.to_view(area_of([box]), self.size())
                painter.drawRoundedRect(area.adjusted(-2, -2, 2, 2), radius, radius)
        if self.is_whole:
            self.painted.emit()
        else:
            QTimer.singleShot(0, self, self.update)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.resized.emit()

    def _hover(self, hit: Hit) -> None:
        box = hit.box if hit.box and not hit.box.plan else None
        if box is not self._hovered:
            self._hovered = box
            self.update()
        self.setCursor(Qt.CursorShape.PointingHandCursor if hit.control or hit.edges else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._press, self._dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            self._hover(self.hit(event.position()))
            return
        step = self._press - event.position()
        if self._dragging or step.manhattanLength() >= QApplication.startDragDistance() / 2:
            self._press, self._dragging = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.pan(step.x(), step.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_click = self._press is not None and not self._dragging and event.button() == Qt.MouseButton.LeftButton
        self._press = None
        self.unsetCursor()
        if was_click:
            self._last_hit = self.hit(event.position())
            self.clicked.emit(self._last_hit)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            # The first click can open a side panel, which moves the graph from under the pointer.
            self.double_clicked.emit(self._last_hit or self.hit(event.position()))
            self._last_hit = None

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_requested.emit(self.hit(QPointF(event.pos())), event.globalPos())

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(Hit())

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms, or scrolls with Shift. A touchpad pans, or zooms with Ctrl."""
        angle, pixels, keys = event.angleDelta(), event.pixelDelta(), event.modifiers()
        is_touchpad = event.phase() != Qt.ScrollPhase.NoScrollPhase
        is_shifted, is_sideways = keys & Qt.KeyboardModifier.ShiftModifier, abs(angle.x()) > abs(angle.y())
        if keys & Qt.KeyboardModifier.ControlModifier or not (is_touchpad or is_shifted or is_sideways):
            self.zoom_by(1.0018 ** angle.y(), event.position())
        elif is_touchpad:
            step = angle / 2 if pixels.isNull() else pixels
            self.pan(-step.x(), -step.y())
        elif is_shifted:
            self.pan(0, -(angle.y() or angle.x()))
        else:
            self.pan(-angle.x(), 0)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip and self.colouring:
            hit = self.hit(QPointF(event.pos()))
            tip = box_tip(self.colouring, hit.box, hit.control) if hit.box else edge_tip(self.colouring, hit.edges)
            QToolTip.showText(event.globalPos(), tip, self)
            return True
        return super().event(event)
