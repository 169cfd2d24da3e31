"""The model on every target: a row for each, the causes that they share, and how to get the missing ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QFrame,
    QGridLayout,
    QHeaderView,
    QMenu,
    QPushButton,
    QScrollArea,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
    QWidgetAction,
)

from ..model.units import counted
from ..report.sections import targets
from ..report.sections.blocks import MOST_ROWS
from ..report.sections.placement import Share
from ..report.sections.targets import SharedCause, TargetRow
from ..runtime.providers import find_known_provider
from ..runtime.recipes import RECIPES
from ..runtime.results import NO_RUNTIME, ProviderStatus, provider_id
from .layouts import hbox, vbox
from .parts import Command, clear_layout, command_button, menu_text, plain_label, plain_tip, sentence_label
from .row_table import Index, RowModel, RowTable, T
from .share_bar import BAR_HEIGHT, paint_share
from .theme import theme

Role = Qt.ItemDataRole
_WIDEST = 1180
_SHARE, _WORST = 1, 3
_BAR_WIDTH, _SHARE_TEXT_WIDTH = 110, 88
_CAUSE_COLUMNS = ("Cause", "Targets")


@dataclass(frozen=True)
class Choice:
    provider: str
    title: str
    is_chosen: bool


class _Targets(RowModel[TargetRow]):
    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        row, column, palette = self.rows[index.row()], index.column(), theme().palette
        if role == Role.DisplayRole:
            return row.cells[column]
        if role == Role.ToolTipRole:
            return plain_tip(row.account.replace("`", ""))
        if role == Role.ForegroundRole and column >= _WORST:
            return QColor(palette.level(row.tone) if column == _WORST else palette.muted)
        if role == Role.FontRole:
            return _font(is_bold=not column, is_italic=row.is_predicted and column > 0)
        return None


class _Causes(RowModel[SharedCause]):
    """A column for each target, which says how many of its nodes the cause takes off the fast path."""

    targets: Sequence[TargetRow] = ()

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        group, place = self.rows[index.row()], index.column() - len(_CAUSE_COLUMNS)
        if place < 0 and role == Role.FontRole:
            return _font(is_bold=len(group.causes) > 1)
        if place < 0:
            cells = group.title, f"{len(group.causes)} of {len(self.targets)}"
            tip = plain_tip(group.causes[0][1].text.replace("`", ""))
            return cells[place] if role == Role.DisplayRole else tip if role == Role.ToolTipRole else None
        target = self.targets[place]
        if (cause := group.on(target.provider)) is None:
            return None
        is_slow = cause.path == "slow"
        nodes = counted(len(cause.nodes) + len(cause.downstream), "slow node" if is_slow else "node")
        palette = theme().palette
        values: dict[int, object] = {
            Role.DisplayRole: targets.marked(nodes, target.evidence),
            Role.DecorationRole: QColor(palette.device(target.device if is_slow else "cpu")),
            Role.ToolTipRole: plain_tip(cause.text.replace("`", "")),
        }
        return values.get(role)


class _ShareColumn(QStyledItemDelegate):
    def __init__(self, model: _Targets, parent: QWidget) -> None:
        super().__init__(parent)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        row, cell = self._model.rows[index.row()], QRectF(option.rect)
        if row.share is not None:
            place = QRectF(cell.left() + _SHARE_TEXT_WIDTH, cell.center().y() - BAR_HEIGHT / 2, _BAR_WIDTH, BAR_HEIGHT)
            paint_share(painter, place, Share(row.device, row.share, row.slow_share, row.is_predicted))


class _Table(RowTable):
    """As tall as its rows, since the page scrolls. A click or Enter opens a cell."""

    opened = Signal(QModelIndex)

    def __init__(self, name: str, model: RowModel[T], stretching: int | None, padding: int) -> None:
        super().__init__(model)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setIconSize(QSize(9, 9))
        self.setAlternatingRowColors(True)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet("QTableView::item { padding: 0 6px } QHeaderView::section { padding: 5px 9px }")
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + padding)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self._stretching = stretching
        self.clicked.connect(self._open_if_plain)
        self.activated.connect(self.opened)
        self.copying.show_in_graph = lambda: self.opened.emit(self.currentIndex())
        model.modelReset.connect(self._fit)

    def _open_if_plain(self, index: QModelIndex) -> None:
        """With Ctrl or Shift, a click only selects rows to copy."""
        if not QApplication.keyboardModifiers():
            self.opened.emit(index)

    def _fit(self) -> None:
        header = self.horizontalHeader()
        header.setMinimumSectionSize(80)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(self._stretching is None)
        if self._stretching is not None:
            header.setSectionResizeMode(self._stretching, QHeaderView.ResizeMode.Stretch)
        self.fit_rows(self.verticalHeader().length() + 2)


class TargetsView(QScrollArea):
    target_opened = Signal(str)
    cause_opened = Signal(str, object)
    """A provider, and the ids of the nodes."""
    choice_changed = Signal(object)
    """The providers that are now chosen; none stands for all that can be asked."""
    get_requested = Signal(object)
    """Carries the `ProviderStatus`."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._targets, self._causes = _Targets(targets.COLUMNS), _Causes(_CAUSE_COLUMNS)
        self._choices: Sequence[Choice] = ()
        self._missing: Sequence[ProviderStatus] = ()
        self._looks: list[tuple[str, bool]] = []
        self.headline, self._legend = plain_label(wrap=True, bold=True, scale=1.12), plain_label(muted=True, wrap=True)
        self.table = _Table("Targets", self._targets, _WORST, 18)
        self.table.setItemDelegateForColumn(_SHARE, _ShareColumn(self._targets, self))
        self.table.opened.connect(lambda index: self.target_opened.emit(self._targets.rows[index.row()].provider))
        self.causes = _Table("Causes by target", self._causes, None, 11)
        self.causes.opened.connect(self._open_cause)
        self._choose = QPushButton("Choose targets", autoDefault=False)
        self.menu = QMenu(self._choose)
        self.menu.aboutToShow.connect(self._fill_menu)
        self._choose.setMenu(self.menu)
        self._buttons, self._grid = hbox(), QGridLayout()
        self._grid.setContentsMargins(10, 8, 10, 8)
        self._grid.setHorizontalSpacing(18)
        self._grid.setColumnStretch(1, 1)
        self._table_card = _card(self.table)
        self._cause_part = _titled("Causes, the most widely shared first", _card(self.causes))
        self._missing_part = _titled("Not available here", _card(self._grid))
        top = hbox(self.headline, self._choose, self._buttons, grow=self.headline)
        column = QWidget()
        column.setMaximumWidth(_WIDEST)
        parts = top, self._table_card, self._legend, self._cause_part, self._missing_part, None
        vbox(*parts, on=column, margins=(16, 14, 16, 16), spacing=8)
        self.setWidget(column)

    @property
    def rows(self) -> Sequence[TargetRow]:
        return self._targets.rows

    def show_targets(self, headline: str, rows: Sequence[TargetRow], causes: Sequence[SharedCause]) -> None:
        self.headline.setText(headline)
        self._legend.setText(f"{targets.legend(rows)} Click a row to see its graph." if rows else "")
        self._table_card.setVisible(bool(rows))
        self._cause_part.setVisible(bool(causes))
        if (rows, causes) == (self._targets.rows, self._causes.rows):
            return
        self._targets.set_rows(rows)
        self.table.horizontalHeader().setSectionResizeMode(_SHARE, QHeaderView.ResizeMode.Fixed)
        self.table.setColumnWidth(_SHARE, _SHARE_TEXT_WIDTH + _BAR_WIDTH + 14)
        # One that would refuse the model has no share, and has causes all the same.
        placed = [row for row in rows if row.share is not None or any(each.on(row.provider) for each in causes)]
        self._causes.targets = placed
        self._causes.set_rows(causes[:MOST_ROWS], (*_CAUSE_COLUMNS, *(row.title for row in placed)))

    def show_commands(self, commands: Sequence[Command], choices: Sequence[Choice]) -> None:
        """The last command is the primary one."""
        self._choices = choices
        self._choose.setVisible(bool(choices))
        # A button that is replaced between press and release loses the click.
        if (looks := [(each.text, each.enabled) for each in commands]) == self._looks:
            return
        self._looks = looks
        clear_layout(self._buttons)
        for command in commands:
            self._buttons.addWidget(command_button(command, primary=command is commands[-1] and command.enabled))

    def show_missing(self, statuses: Sequence[ProviderStatus]) -> None:
        self._missing_part.setVisible(bool(statuses))
        if statuses == self._missing:
            return
        self._missing = statuses
        clear_layout(self._grid)
        for place, status in enumerate(statuses):
            self._grid.addWidget(plain_label(status.title), place, 0)
            command = self._getting(status)
            reason = "" if status.reason == NO_RUNTIME else status.reason
            needs = (provider := find_known_provider(provider_id(status.id))) and provider.needs
            how = status.next_step if command is None else f"It needs {needs}." if needs else "It can be added now."
            self._grid.addWidget(sentence_label(f"{reason} {how}".strip(), muted=True), place, 1)
            if command:
                self._grid.addWidget(command_button(command), place, 2)
            self._grid.setRowMinimumHeight(place, self._choose.sizeHint().height())

    def _getting(self, status: ProviderStatus) -> Command | None:
        if not (status.can_download or status.recipe):
            return None
        text = "Download…" if status.can_download else f"Install {RECIPES[status.recipe].title}"
        return Command(text, lambda: self.get_requested.emit(status))

    def _open_cause(self, index: QModelIndex) -> None:
        group, place = self._causes.rows[index.row()], index.column() - len(_CAUSE_COLUMNS)
        wanted = self._causes.targets[place].provider if place >= 0 else ""
        run, cause = next((each for each in group.causes if each[0].provider == wanted), group.causes[0])
        self.cause_opened.emit(run.provider, cause.nodes)

    def _fill_menu(self) -> None:
        """With check boxes, so that the menu stays open for several."""
        self.menu.clear()
        boxes = {each.provider: QCheckBox(menu_text(each.title)) for each in self._choices}
        for choice in self._choices:
            box = boxes[choice.provider]
            box.setChecked(choice.is_chosen)
            box.setStyleSheet("QCheckBox { padding: 4px 10px }")
            box.clicked.connect(lambda: self.choice_changed.emit([id for id in boxes if boxes[id].isChecked()]))
            action = QWidgetAction(self.menu)
            action.setDefaultWidget(box)
            self.menu.addAction(action)
        self.menu.addSeparator()
        self.menu.addAction("All that can be asked here", lambda: self.choice_changed.emit([]))


def _font(is_bold: bool, is_italic: bool = False) -> QFont:
    font = QFont()
    font.setItalic(is_italic)
    font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
    return font


def _card(content: QWidget | QGridLayout) -> QFrame:
    card = QFrame()
    card.setProperty("card", True)
    vbox(content, on=card, margins=(3, 3, 3, 3))
    return card


def _titled(title: str, content: QWidget) -> QWidget:
    vbox(plain_label(title, bold=True), content, on=(part := QWidget()), margins=(0, 10, 0, 0), spacing=6)
    return part
