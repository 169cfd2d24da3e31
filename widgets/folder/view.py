"""The folder as a whole: the map of its parts, what its configs say, and whether it fits."""

from collections.abc import Mapping

from PySide6.QtWidgets import QScrollArea, QWidget

from ...model.folders.results import Fit, Folder, StageName
from ...report.sections.blocks import Section
from ..layouts import hbox, vbox
from ..parts import plain_label
from ..section_view import SectionView
from ..timing.panel import SideColumn
from .fit_panel import FitPanel
from .lengths import LengthsButton
from .part_map import PartMap
from .standing import Standing


def _rule(is_upright: bool) -> QWidget:
    (rule := QWidget()).setProperty("rule", True)
    (rule.setFixedWidth if is_upright else rule.setFixedHeight)(1)
    return rule


class FolderView(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.map, self.about, self.fit, self.lengths = (
            PartMap(is_large=True),
            SectionView(),
            FitPanel(),
            LengthsButton(),
        )
        self._beside_fit = _rule(is_upright=True)
        (bar := QWidget()).setProperty("bar", True)
        hbox(plain_label("About", bold=True), None, self.lengths, on=bar, margins=(12, 2, 8, 3))
        column = SideColumn(self.about, is_panel=True)
        vbox(bar, column, on=(words := QWidget()), grow=column, spacing=0)
        below = hbox(spacing=0)
        for widget, share in ((words, 2), (self._beside_fit, 0), (self.fit, 3)):
            below.addWidget(widget, share)
        vbox(self.map, _rule(is_upright=False), below, on=(content := QWidget()), grow=below, spacing=0)
        self.setWidget(content)

    def show_folder(self, folder: Folder, standings: Mapping[StageName, Standing], sections: list[Section]) -> None:
        self.map.show_folder(folder, standings, ("", None))
        self.about.show_sections(sections)

    def show_fit(self, fit: Fit | None, given: int | None) -> None:
        for widget in (self.fit, self._beside_fit):
            widget.setVisible(fit is not None)
        if fit:
            self.fit.show_fit(fit, given)
