"""A folder at work: a language model token by token, or a pipeline part by part."""

from collections.abc import Sequence
from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from ...compiler.results import Device
from ...diagram.palette import mix
from ...model.units import format_bytes, format_ms
from ...profiler.generation.results import Generation, PipelineTime
from ...report.sections.blocks import Section, Sentence
from ...report.sections.generation import PHASE_TITLES, claims_speed, generation_section
from ...report.sections.pipeline import pipeline_section
from ..layouts import hbox, vbox
from ..parts import Command, ElidedLabel, clear_layout, command_button, plain_label, plain_tip
from ..section_view import SectionView
from ..theme import theme
from ..timing.panel import SideColumn
from ..timing.plots import TimeAxis, TimeBars, UnitAxis, make_plot, restyle, show_legend

_HEADROOM = 1.3
_MOST_DOTS = 200


class _Panel(QWidget):
    """The headline of a section in a bar, with buttons. The rest of it stands beside what subclasses draw."""

    def __init__(self) -> None:
        super().__init__()
        self.headline, self.section, self._tag = ElidedLabel(), SectionView(), plain_label(muted=True)
        font = self.headline.font()
        font.setWeight(font.Weight.DemiBold)
        self.headline.setFont(font)
        self._buttons, self._commands = hbox(spacing=6), list[Command]()
        self._device: Device = "cpu"
        (bar := QWidget()).setProperty("bar", True)
        hbox(self.headline, self._tag, self._buttons, on=bar, grow=self.headline, margins=(10, 3, 8, 4), spacing=10)
        self._body = hbox(spacing=0)
        self._body.addWidget(SideColumn(self.section, is_panel=True), 5)
        vbox(bar, self._body, on=self, grow=self._body, spacing=0)

    def set_commands(self, commands: Sequence[Command]) -> None:
        if [each.text for each in commands] != [each.text for each in self._commands]:
            clear_layout(self._buttons)
            for place, command in enumerate(commands):
                self._buttons.addWidget(command_button(replace(command, run=lambda at=place: self._commands[at].run())))
        self._commands = list(commands)

    def _show_section(self, section: Section) -> None:
        headline, *rest = section.blocks
        assert isinstance(headline, Sentence)
        self.headline.setText(headline.text.replace("`", ""))
        self.headline.setToolTip(plain_tip(self.headline.text()))
        self._tag.setText(section.tag * (section.tag != "hardware"))
        # A failure needs more room than the bar has.
        self.section.show_sections([Section("", [headline, *rest] if headline.tone == "bad" else rest)])


class GenerationPanel(_Panel):
    def __init__(self) -> None:
        super().__init__()
        self.generation: Generation | None = None
        self.tokens = make_plot(bottom=UnitAxis("bottom", lambda x: f"{x:,.0f}" * (x % 1 == 0)), left=TimeAxis("left"))
        self.memory = make_plot(left=UnitAxis("left", format_bytes))
        self._plots = QWidget()
        self._plots.setProperty("rule", True)
        column = vbox(on=self._plots, margins=(1, 0, 0, 0), spacing=1)
        for plot, share in ((self.tokens, 3), (self.memory, 2)):
            plot.setMouseEnabled(x=False, y=False)
            plot.getAxis("left").setWidth(84)
            plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            column.addWidget(plot, share)
        self._body.addWidget(self._plots, 6)
        theme().changed.connect(self._draw)

    def show_generation(self, generation: Generation, device: Device) -> None:
        if generation is not self.generation:
            self.generation, self._device = generation, device
            self._show_section(generation_section(generation))
            self._draw()

    def _draw(self) -> None:
        if generation := self.generation:
            has_times, has_memory = self._draw_tokens(generation), self._draw_memory(generation)
            self.tokens.setVisible(has_times)
            self.memory.setVisible(has_memory)
            self._plots.setVisible(has_times or has_memory)

    def _draw_tokens(self, generation: Generation) -> bool:
        palette, plot, times = theme().palette, self.tokens, generation.token_ms
        plot.clear()
        if not (times and claims_speed(generation)):
            return False
        restyle(plot)
        plot.setLabel("left", "Time per token", color=palette.text)
        plot.setLabel("bottom", "tokens in the context", color=palette.muted)
        hue, first = palette.device(self._device), generation.prompt_tokens + 1
        contexts = [float(first + step) for step in range(len(times))]
        dots = (
            {"symbol": "o", "symbolSize": 5, "symbolBrush": hue, "symbolPen": None} if len(times) < _MOST_DOTS else {}
        )
        plot.addItem(pg.PlotDataItem(contexts, times, pen=pg.mkPen(hue, width=1.5), antialias=True, **dots))
        highest = max(times)
        if limit := generation.decode_limit_tokens_per_s:
            highest = max(highest, 1000 / limit)
            self._mark(1000 / limit, 0, f"memory bandwidth allows {format_ms(1000 / limit)}", palette.muted, 0.02)
        if (agreement := generation.agreement) and (step := agreement.first_divergent_step):
            self._mark(first + step - 1, 90, "parts from the CPU", palette.bad, 0.95)
        across = (contexts[0] - 0.5, contexts[-1] + 0.5 + len(times) / 50)
        plot.getViewBox().setRange(xRange=across, yRange=(0, highest * _HEADROOM), padding=0)
        return True

    def _mark(self, place: float, angle: int, text: str, colour: str, along: float) -> None:
        label = {"color": colour, "position": along, "anchors": [(0, 0), (0, 0)]}
        pen = pg.mkPen(colour, style=Qt.PenStyle.DashLine)
        self.tokens.addItem(pg.InfiniteLine(place, angle, pen, label=text, labelOpts=label))

    def _draw_memory(self, generation: Generation) -> bool:
        palette, plot, phases = theme().palette, self.memory, generation.memory
        plot.clear()
        sides = {
            "Host": ([each.host_bytes for each in phases], palette.device("cpu")),
            "Device": ([each.device_bytes for each in phases], palette.device(self._device)),
        }
        sides = {title: side for title, side in sides.items() if any(side[0])}
        if not sides:
            return False
        restyle(plot)
        plot.setLabel("left", "Memory", color=palette.text)
        plot.getAxis("bottom").setTicks([[(at, PHASE_TITLES[each.phase]) for at, each in enumerate(phases)]])
        show_legend(plot, {f"{title}, measured": hue for title, (_, hue) in sides.items()})
        width, highest = 0.3, 1
        for order, (sizes, hue) in enumerate(sides.values()):
            bars = {at + (order - (len(sides) - 1) / 2) * width: size for at, size in enumerate(sizes) if size}
            fill = mix(palette.canvas, hue, 0.45)
            heights = [float(each) for each in bars.values()]
            plot.addItem(pg.BarGraphItem(x=list(bars), height=heights, width=width * 0.9, brush=fill, pen=hue))
            for place, size in bars.items():
                plot.addItem(text := pg.TextItem(format_bytes(size), palette.text, anchor=(0.5, 1)))
                text.setPos(place, float(size))
                highest = max(highest, size)
        plot.getViewBox().setRange(xRange=(-0.5, len(phases) - 0.5), yRange=(0, highest * 1.45), padding=0)
        return True


class PipelinePanel(_Panel):
    def __init__(self) -> None:
        super().__init__()
        self.pipeline: PipelineTime | None = None
        self.bars = TimeBars()
        self._plots = SideColumn(plain_label("Where one image's time goes", bold=True), self.bars, is_panel=True)
        self._body.addWidget(self._plots, 5)
        theme().changed.connect(self._draw)

    def show_pipeline(self, pipeline: PipelineTime, device: Device) -> None:
        if pipeline is not self.pipeline:
            self.pipeline, self._device = pipeline, device
            self._show_section(pipeline_section(pipeline))
            self._draw()

    def _draw(self) -> None:
        if pipeline := self.pipeline:
            hue = theme().palette.device(self._device)
            parts = [(f"{x.part} × {x.calls:,}", x.median_ms * x.calls, hue) for x in pipeline.parts if x.calls]
            self.bars.set_parts(parts, pipeline.total_ms)
            self._plots.setVisible(pipeline.evidence == "hardware")
