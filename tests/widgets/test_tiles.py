import numpy as np
import pytest
from onnxscope.widgets.graph.camera import Camera
from onnxscope.widgets.graph.tiles import Tiles
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage, QPainter


def paint_black(surface, zoom, bounds):
    surface.block(-1000, -1000, 4000, 4000, "#000000")


@pytest.mark.parametrize("ratio", [1.25, 1.5, 1.75])
def test_tiles_leave_no_seam_where_the_view_starts_between_two_pixels(qapp, ratio):
    tiles, size = Tiles(), QSize(400, 400)
    image = QImage(size * ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    for step in range(200):
        is_whole = False
        while not is_whole:
            with QPainter(image) as painter:
                painter.translate(step % 4, step % 4)
                is_whole = tiles.paint(painter, Camera(200 + step, 200 + step), size, (2000, 2000), "#fff", paint_black)
        pixels = np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1)
        assert not (pixels[8:, 8:] & 0xFFFFFF).any()
