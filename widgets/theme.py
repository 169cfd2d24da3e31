"""Light and dark for the whole app: follows the system unless the user has chosen."""

from functools import cache
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from .. import resources
from ..diagram.palette import DARK, LIGHT, Palette, mix, text_on

Mode = Literal["system", "light", "dark"]
MODES: tuple[Mode, ...] = ("system", "light", "dark")

ICONS = (Path(resources.__file__).parent / "icons").as_posix()
_SCHEMES = {"system": Qt.ColorScheme.Unknown, "light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}


class Theme(QObject):
    """Widgets that paint themselves read `palette`, and repaint on `changed`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode: Mode = "system"
        self.palette: Palette = LIGHT
        self._installed = False

    def apply(self, mode: Mode = "system") -> None:
        self.mode = mode
        hints = QApplication.styleHints()
        # This also turns the title bar on Windows and macOS.
        hints.setColorScheme(_SCHEMES[mode])
        self._restyle()
        if not self._installed:
            self._installed = True
            hints.colorSchemeChanged.connect(self._restyle)

    def _restyle(self) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        palette = DARK if self.mode == "dark" or (self.mode == "system" and system_is_dark) else LIGHT
        if not self._installed:
            application.setStyle("Fusion")
        elif palette is self.palette:
            return
        self.palette = palette
        application.setPalette(_qt_palette(palette))
        application.setStyleSheet(_style_sheet(palette))
        self.changed.emit()


@cache
def theme() -> Theme:
    return Theme()


def _qt_palette(colours: Palette) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.raised), QColor(colours.window))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText), colours.text),
        ((role.Base, role.ToolTipBase), colours.panel),
        ((role.AlternateBase,), mix(colours.panel, colours.text, 0.03)),
        ((role.PlaceholderText,), colours.muted),
        ((role.Highlight,), mix(colours.panel, colours.accent, 0.3)),
        ((role.Accent, role.Link, role.LinkVisited), colours.accent),
        ((role.Mid,), colours.border),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(mix(colours.window, colours.muted, 0.6)))
    return palette


def _style_sheet(c: Palette) -> str:
    hover, pressed = mix(c.window, c.text, 0.08), mix(c.window, c.text, 0.15)
    disabled, handle = mix(c.window, c.muted, 0.6), mix(c.window, c.muted, 0.45)
    return f"""
    QWidget[bar="true"] {{ background: {c.window}; border-bottom: 1px solid {c.border}; min-height: 31px; }}
    QWidget[footer="true"] {{ background: {c.window}; border-top: 1px solid {c.border}; }}
    QWidget[rule="true"] {{ background: {c.border}; }}
    QWidget[panel="true"] {{ background: {c.panel}; }}
    EmptyState {{ background: {c.canvas}; }}
    QSplitter::handle {{ background: {c.border}; }}
    QSplitter::handle:horizontal {{ width: 1px; }}
    QSplitter::handle:vertical {{ height: 1px; }}
    QToolBar {{ background: {c.window}; border: 0; border-bottom: 1px solid {c.border}; padding: 4px; spacing: 4px; }}
    QToolBar::separator {{ background: {c.border}; width: 1px; margin: 4px; }}
    QStatusBar {{ border-top: 1px solid {c.border}; color: {c.muted}; }}
    QStatusBar::item {{ border: 0; }}
    QToolTip {{ background: {c.panel}; color: {c.text}; border: 1px solid {c.border}; padding: 4px; }}
    QToolButton {{ border: 0; border-radius: 4px; padding: 4px 6px; }}
    QToolButton[small="true"] {{ padding: 1px; qproperty-iconSize: 13px; }}
    QToolButton[small="true"][popupMode="2"] {{ padding: 2px 16px 2px 6px; }}
    QToolButton[quiet="true"]:checked:!hover {{ background: transparent; }}
    QToolButton[popupMode="1"], QToolButton[popupMode="2"] {{ padding-right: 16px; }}
    QToolButton::menu-indicator {{ subcontrol-origin: padding; subcontrol-position: right center; right: 3px; }}
    QToolButton:hover, QPushButton:hover {{ background: {hover}; }}
    QToolButton:pressed, QToolButton:checked, QPushButton:pressed, QPushButton:checked {{ background: {pressed}; }}
    QToolButton:focus {{ background: {mix(c.window, c.accent, 0.2)}; }}
    QToolButton[segment] {{ background: {c.raised}; border: 1px solid {c.border}; padding: 5px 9px; }}
    QToolButton[segment="left"] {{ border-top-right-radius: 0; border-bottom-right-radius: 0; }}
    QToolButton[segment="right"] {{ border-top-left-radius: 0; border-bottom-left-radius: 0; }}
    QToolButton[segment]:hover {{ background: {hover}; }}
    QToolButton[segment]:checked {{ background: {mix(c.raised, c.accent, 0.16)}; border-color: {c.accent}; }}
    QToolButton[segment]:focus {{ border-color: {c.text}; }}
    QPushButton {{ background: {c.raised}; border: 1px solid {c.border}; border-radius: 4px; padding: 4px 12px; }}
    QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
    QPushButton:focus {{ border-color: {c.accent}; }}
    *[primary="true"] {{ background: {c.accent}; border-color: {c.accent}; color: {text_on(c.accent)}; }}
    *[primary="true"]:hover {{ background: {mix(c.accent, c.text, 0.15)}; }}
    QPushButton[primary="true"] {{ background: {c.accent}; }}
    QPushButton[primary="true"]:focus {{ border-color: {c.text}; }}
    QPushButton:disabled {{ background: {c.window}; border-color: {c.border}; color: {disabled}; }}
    QLabel[muted="true"] {{ color: {c.muted}; }}
    QFrame[card="true"] {{ background: {c.panel}; border: 1px solid {c.border}; border-radius: 6px; }}
    QLineEdit {{ background: {c.panel}; border: 1px solid {c.border}; border-radius: 4px; padding: 3px 6px; }}
    QLineEdit:focus {{ border-color: {c.accent}; }}
    QAbstractSpinBox QLineEdit, QComboBox QLineEdit {{ background: transparent; border: 0; padding: 0; }}
    QTreeView, QTableView, QListView, QTextEdit, QPlainTextEdit, QScrollArea {{ border: 0; }}
    QTableView {{ gridline-color: {mix(c.panel, c.border, 0.5)}; }}
    QHeaderView::section {{
        background: {c.panel}; color: {c.muted}; border: 0; border-bottom: 1px solid {c.border}; padding: 4px 6px; }}
    QHeaderView::down-arrow, QHeaderView::up-arrow {{ width: 9px; height: 9px; subcontrol-position: top center; }}
    QHeaderView::down-arrow {{ image: url("{ICONS}/control-down.svg"); }}
    QHeaderView::up-arrow {{ image: url("{ICONS}/control-up.svg"); }}
    QTabWidget::pane {{ border: 0; border-top: 1px solid {c.border}; }}
    QTabBar {{ qproperty-drawBase: 0; }}
    QTabBar::tab {{ color: {c.muted}; border: 0; border-bottom: 2px solid transparent; padding: 5px 12px; }}
    QTabBar::tab:hover {{ color: {c.text}; }}
    QTabBar::tab:selected {{ color: {c.text}; border-bottom-color: {c.accent}; }}
    QTabBar::tab:selected:focus {{ color: {c.accent}; }}
    QTabBar#views::tab {{ padding: 7px 12px; font-weight: 600; }}
    QTabBar#pages::tab {{ border: 0; border-radius: 4px; padding: 3px 10px; margin-right: 2px; }}
    QTabBar#pages::tab:hover {{ background: {hover}; }}
    QTabBar#pages::tab:selected {{ background: {mix(c.window, c.accent, 0.2)}; }}
    QProgressBar {{ background: {pressed}; border: 0; border-radius: 2px; text-align: center; }}
    QProgressBar::chunk {{ background: {c.accent}; border-radius: 2px; }}
    QScrollBar {{ background: transparent; border: 0; }}
    QScrollBar:vertical {{ width: 11px; }}
    QScrollBar:horizontal {{ height: 11px; }}
    QScrollBar::handle {{ background: {handle}; border-radius: 3px; margin: 2px; }}
    QScrollBar::handle:vertical {{ min-height: 24px; }}
    QScrollBar::handle:horizontal {{ min-width: 24px; }}
    QScrollBar::handle:hover {{ background: {c.muted}; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
    QComboBox, QAbstractSpinBox {{
        background: {c.raised}; border: 1px solid {c.border}; border-radius: 4px; padding: 3px 6px; }}
    QComboBox:focus, QAbstractSpinBox:focus {{ border-color: {c.accent}; }}
    QComboBox::drop-down, QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: 0; width: 18px; }}
    QComboBox::down-arrow, QAbstractSpinBox::down-arrow, QToolButton::menu-indicator {{
        image: url("{ICONS}/control-down.svg"); width: 10px; height: 10px; }}
    QAbstractSpinBox::up-arrow {{ image: url("{ICONS}/control-up.svg"); width: 10px; height: 10px; }}
    QCheckBox::indicator, QAbstractItemView::indicator {{
        width: 13px; height: 13px; background: {c.panel}; border: 1px solid {c.edge}; border-radius: 3px; }}
    QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
        background: {c.accent}; border-color: {c.accent}; image: url("{ICONS}/control-tick.svg"); }}
    QCheckBox::indicator:disabled {{ background: {pressed}; border-color: {c.border}; }}
    """
