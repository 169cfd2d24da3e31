"""The coloured graph as a bitmap, drawn with Pillow so that it needs no display."""

import functools
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from ...diagram.drawing import Rect, Stroke, Text
from ...diagram.palette import LIGHT
from ..document import Report
from ..stages import leading_stage
from .svg import picture

if TYPE_CHECKING:
    from PIL import ImageDraw, ImageFont

SUFFIX, TITLE, ORDER = ".png", "Graph as PNG", 70

Point = tuple[float, float]

_SCALE, _OVERSAMPLING, _MOST_PIXELS = 1.5, 2, 60_000_000
_CURVE_STEPS = 16
_FONTS = {
    False: ("segoeui.ttf", "Arial.ttf", "DejaVuSans.ttf"),
    True: ("segoeuib.ttf", "Arial Bold.ttf", "DejaVuSans-Bold.ttf"),
}
_DASHES = {"dashed": (5, 3), "dotted": (1.5, 2.5)}


def render(report: Report) -> bytes:
    from PIL import Image, ImageDraw

    report = leading_stage(report)
    drawing = picture(report, report.main_run)
    scale = min(_SCALE * _OVERSAMPLING, (_MOST_PIXELS / (drawing.width * drawing.height)) ** 0.5)
    image = Image.new("RGB", (round(drawing.width * scale) + 2, round(drawing.height * scale) + 2), LIGHT.canvas)
    pen = ImageDraw.Draw(image)
    for shape in drawing.shapes:
        if isinstance(shape, Rect):
            _box(pen, shape, scale)
        elif isinstance(shape, Text):
            font, anchor = _font(max(1, round(shape.size * scale * 0.92)), shape.bold), {"start": "ls", "end": "rs"}
            words = " ".join(shape.text.split())
            pen.text((shape.x * scale, shape.y * scale), words, shape.colour, font, anchor.get(shape.anchor, "ms"))
        else:
            _stroke(pen, shape, scale)
    content = io.BytesIO()
    image.reduce(_OVERSAMPLING).save(content, "PNG")
    return content.getvalue()


@functools.cache
def _font(size: int, bold: bool) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    for name in _FONTS[bold]:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _box(pen: "ImageDraw.ImageDraw", shape: Rect, scale: float) -> None:
    swatch = shape.swatch
    left, top, right, bottom = (
        each * scale for each in (shape.x, shape.y, shape.x + shape.width, shape.y + shape.height)
    )
    corners, width = (left, top, max(left, right), max(top, bottom)), max(1, round(swatch.width * scale))
    if swatch.fill:
        pen.rounded_rectangle(corners, shape.radius * scale, swatch.fill)
    if swatch.hatch:
        for start in range(round(left - (bottom - top)), round(right), max(2, round(10 * scale))):
            first, last = max(start, left), min(start + bottom - top, right)
            pen.line((first, bottom - (first - start), last, bottom - (last - start)), swatch.hatch, width)
    if swatch.outline:
        pen.rounded_rectangle(corners, shape.radius * scale, None, swatch.outline, width)
    if swatch.line in _DASHES and swatch.fill:  # Pillow has no dashes: rub gaps out of the outline.
        dash, gap = (length * scale for length in _DASHES[swatch.line])
        for index in range(int((right - left) / (dash + gap))):
            x = left + dash + index * (dash + gap)
            for y in (top, bottom - width):
                pen.rectangle((x, y, x + gap, y + width), swatch.fill)


def _stroke(pen: "ImageDraw.ImageDraw", shape: Stroke, scale: float) -> None:
    for line in _polylines(shape.path):
        points = [(x * scale, y * scale) for x, y in line]
        if shape.filled and len(points) > 2:
            pen.polygon(points, shape.colour)
        else:
            pen.line(points, shape.colour, max(1, round(shape.width * scale)), "curve")


def _polylines(path: str) -> Iterator[list[Point]]:
    line: list[Point] = []
    for command, arguments in re.findall(r"([MLVC])([^MLVCZ]*)", path):
        numbers = [float(number) for number in arguments.split()]
        points = list(zip(numbers[::2], numbers[1::2], strict=False))
        if command == "M" and line:
            yield line
            line = []
        if command == "V":
            points = [(line[-1][0], numbers[0])]
        elif command == "C":
            points = [_on_curve([line[-1], *points], step / _CURVE_STEPS) for step in range(1, _CURVE_STEPS + 1)]
        line += points
    yield line


def _on_curve(controls: list[Point], t: float) -> Point:
    weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3)
    pairs = list(zip(weights, controls, strict=True))
    return sum(weight * x for weight, (x, _) in pairs), sum(weight * y for weight, (_, y) in pairs)
