"""Will it fit? Weights, cache and working memory over the length of the context, against the room that there is."""

from itertools import accumulate
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from ...diagram.palette import mix
from ...model.folders.results import Fit
from ...model.units import format_bytes, parse_bytes
from ...report.sections.fit import TITLE, fit_headline, fit_note
from ..banner import Banner
from ..layouts import hbox, vbox
from ..parts import ElidedLabel, plain_label, sentence_html, sentence_label
from ..theme import theme
from ..timing.plots import UnitAxis, make_plot, restyle, show_legend

_HEADROOM = 1.22
_NEAR = 3
"""Room that is more than this many times the need would flatten the plot."""
_LAYERS = {"Weights": "weight_bytes", "Working memory": "working_bytes", "Cache": "cache_bytes"}


class FitPanel(QWidget):
    room_chosen = Signal(object)
    """Bytes, or None for the device's own memory."""

    def __init__(self) -> None:
        super().__init__()
        self.fit: Fit | None = None
        self._given: int | None = None
        self.headline, self._note, self.reading = Banner(), sentence_label(muted=True), ElidedLabel(muted=True)
        self.room = QLineEdit(clearButtonEnabled=True)
        self.room.setAccessibleName("Memory to fit in")
        self.room.setFixedWidth(self.fontMetrics().horizontalAdvance("n") * 17)
        self.room.editingFinished.connect(self._choose)
        self.room.textEdited.connect(lambda text: text or self._choose())
        self.plot = make_plot(bottom=UnitAxis("bottom", lambda x: f"{x:,.0f}"), left=UnitAxis("left", format_bytes))
        self.plot.setMouseEnabled(x=False, y=False)
        self.plot.getAxis("left").setWidth(64)
        self.plot.setMinimumHeight(150)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.plot.setAntialiasing(True)
        scene: Any = self.plot.scene()
        scene.sigMouseMoved.connect(self._read_off)
        (bar := QWidget()).setProperty("bar", True)
        title, memory = plain_label(TITLE, bold=True), plain_label("Memory")
        hbox(title, self.reading, memory, self.room, on=bar, grow=self.reading, margins=(10, 3, 8, 4), spacing=8)
        self._note.setContentsMargins(12, 6, 10, 8)
        vbox(bar, self.headline, self.plot, self._note, on=self, grow=self.plot, spacing=0)
        theme().changed.connect(self._draw)

    def show_fit(self, fit: Fit, given: int | None) -> None:
        """`given` is the size that the user has typed, which takes the place of the fit's own room."""
        self.room.setPlaceholderText(format_bytes(fit.room_bytes) if fit.room_bytes else "such as 8 GB")
        if given != self._given and parse_bytes(self.room.text()) != given:
            self.room.setText(format_bytes(given) if given else "")
        self._given, fit = given, fit.within(given) if given else fit
        if fit != self.fit:
            self.fit = fit
            self._draw()

    def _choose(self) -> None:
        text = self.room.text().strip()
        if text and not parse_bytes(text):
            self.headline.show_message("Write the size with its unit, such as 8 GB or 512 MiB.", "warning")
            return
        self._draw()
        if self.room.isModified() or not text:
            self.room_chosen.emit(parse_bytes(text))

    def _draw(self) -> None:
        if (fit := self.fit) is None:
            return
        palette, plot, sentence = theme().palette, self.plot, fit_headline(fit)
        self.headline.show_message(sentence.text, sentence.tone)
        self._note.setText(sentence_html(fit_note(fit)))
        self.reading.setText("foreseen from shapes")
        plot.clear()
        restyle(plot)
        plot.setLabel("bottom", "tokens in the context", color=palette.muted)
        hues = palette.edge, palette.transfer, palette.accent
        show_legend(plot, dict(zip(_LAYERS, hues, strict=True)))
        contexts = [float(each.context) for each in fit.points]
        sizes = ([float(getattr(each, name)) for each in fit.points] for name in _LAYERS.values())
        tops = list(accumulate(sizes, lambda below, own: [a + b for a, b in zip(below, own, strict=True)]))
        for depth, (top, hue) in enumerate(zip(tops, hues, strict=True)):
            fill = mix(palette.canvas, hue, 0.35)
            layer = pg.PlotDataItem(pen=pg.mkPen(hue, width=2), fillLevel=0, brush=fill)
            layer.setData(contexts, top, antialias=True)
            layer.setZValue(-depth - 1)
            plot.addItem(layer)
        highest = max(tops[-1])
        if (room := fit.room_bytes) and room < _NEAR * highest:
            highest = max(highest, room)
            self._mark(float(room), 0, f"{format_bytes(room)}, {fit.room}", 0.02, (0, 1))
        if fit.longest_context and fit.longest_context < contexts[-1]:
            is_right = fit.longest_context > (contexts[0] + contexts[-1]) / 2
            self._mark(fit.longest_context, 90, f"{fit.longest_context:,} tokens", 0.06, (int(is_right), 0.5))
        plot.getViewBox().setRange(
            xRange=(contexts[0], contexts[-1] * 1.03), yRange=(0, highest * _HEADROOM), padding=0
        )

    def _mark(self, place: float, angle: int, text: str, along: float, anchor: tuple[float, float]) -> None:
        palette = theme().palette
        label = {"color": palette.text, "position": along, "anchors": [anchor, anchor]}
        pen = pg.mkPen(palette.bad, width=1.5, style=Qt.PenStyle.DashLine)
        # The label is a template, and a saved report may have braces in its room.
        text = text.replace("{", "{{").replace("}", "}}")
        self.plot.addItem(pg.InfiniteLine(place, angle, pen, label=text, labelOpts=label))

    def _read_off(self, place: QPointF) -> None:
        if self.fit:
            context = self.plot.getViewBox().mapSceneToView(place).x()
            at = min(self.fit.points, key=lambda each: abs(each.context - context))
            total, cache = format_bytes(at.total_bytes), format_bytes(at.cache_bytes)
            self.reading.setText(f"foreseen at {at.context:,} tokens: {total}, with {cache} of cache")
