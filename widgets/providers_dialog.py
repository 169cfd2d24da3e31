"""This machine's providers and runtimes, and Windows ML's catalog."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QMenu,
    QPushButton,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ..model.units import format_bytes
from ..report.sections.environment import (
    catalog_state,
    copies_note,
    no_version,
    package_versions,
    picked_device,
    runtime_kind,
)
from ..runtime.recipes import RECIPES
from ..runtime.results import Catalog, CatalogRow, ProviderStatus, RuntimeStatus, provider_id
from .copying import TableCopying
from .layouts import DIALOG_MARGINS, hbox, vbox
from .parts import Command, command_button, plain_label, plain_tip, sentence_html, sentence_label
from .status import ProgressLine
from .theme import theme

T = TypeVar("T")
_DETAIL_LINES = 4


class _Table(QTreeWidget):
    """Rows of plain text. The chosen row is known by its first cell, so it stays chosen when the rows are replaced."""

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        super().__init__()
        TableCopying(self)
        self.setRootIsDecorated(False)
        self.setAllColumnsShowFocus(True)
        self.setAccessibleName(name)
        self.setHeaderLabels(columns)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.setStyleSheet("QTreeView::item { padding: 3px 8px 3px 2px }")

    def chosen(self, items: Sequence[T]) -> T | None:
        """`items` has one item for each row."""
        return items[place] if 0 <= (place := self.currentIndex().row()) < len(items) else None

    def show_rows(self, rows: Iterable[tuple[Sequence[str], bool]]) -> None:
        """Each row is its cells, and whether it is muted."""
        chosen = item.text(0) if (item := self.currentItem()) else None
        self.clear()
        for cells, is_muted in rows:
            item = QTreeWidgetItem(self, [" ".join(cell.split()) for cell in cells])
            for place, cell in enumerate(cells):
                item.setToolTip(place, plain_tip(cell))
                if is_muted:
                    item.setForeground(place, QColor(theme().palette.muted))
            if cells[0] == chosen or self.topLevelItemCount() == 1:
                self.setCurrentItem(item)


class _Page(QWidget):
    """A table, a few lines about its chosen row, and buttons."""

    def __init__(self, table: _Table) -> None:
        super().__init__()
        self.table, self.detail, self.buttons = table, sentence_label(), hbox()
        self.detail.setMinimumHeight(_DETAIL_LINES * self.fontMetrics().lineSpacing())
        self.detail.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.detail.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.column = vbox(table, self.detail, self.buttons, on=self, grow=table, margins=DIALOG_MARGINS)

    def add_button(self, text: str, run: Callable[[], object], primary: bool = False) -> QPushButton:
        button = command_button(Command(text, run), primary)
        self.buttons.addWidget(button)
        return button

    def say(self, *lines: str) -> None:
        self.detail.setText(sentence_html("\n".join(filter(None, lines))))


class ProvidersDialog(QDialog):
    use_requested = Signal(str)
    install_requested = Signal(str)
    """With the name of a managed runtime; empty to ask for a version of ONNX Runtime."""
    adopt_requested = Signal()
    add_machine_requested = Signal()
    clear_cache_requested = Signal(str)
    remove_runtime_requested = Signal(object)
    add_plugin_requested = Signal()
    remove_plugin_requested = Signal(str)
    download_requested = Signal(str)
    refresh_requested = Signal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Providers")
        self.resize(900, 620)
        self._statuses: list[ProviderStatus] = []
        self._runtimes: list[RuntimeStatus] = []
        self._catalog: Catalog | None = None
        self._is_busy = False
        self._said = "", "note"
        self.providers, self.runtimes = self._providers_page(), self._runtimes_page()
        self.catalog = self._catalog_page()
        self.tabs = QTabWidget()
        for page, title in ((self.providers, "Providers"), (self.runtimes, "Runtimes"), (self.catalog, "Windows ML")):
            self.tabs.addTab(page, title)
            page.table.currentItemChanged.connect(self._update)
        self.message, self.progress = sentence_label(), ProgressLine()
        self.message.hide()
        self.tabs.currentChanged.connect(lambda _: self.show_message(""))
        self.progress.show_idle()
        refresh = command_button(Command("Look again", self.refresh_requested.emit))
        close = command_button(Command("Close", self.reject))
        footer = hbox(self.progress, refresh, close, grow=self.progress)
        vbox(self.tabs, self.message, footer, on=self, grow=self.tabs, margins=DIALOG_MARGINS)
        theme().changed.connect(self._recolour)
        self._update()

    def show_providers(self, statuses: list[ProviderStatus]) -> None:
        self._statuses = sorted(statuses, key=lambda status: not status.available)
        self.providers.table.show_rows(
            (
                (each.id, each.title, each.evidence or "not available", bound.adapter, bound.driver, bound.runtime),
                not each.available,
            )
            for each in self._statuses
            if (bound := each.environment)
        )
        self._update()

    def show_runtimes(self, runtimes: list[RuntimeStatus]) -> None:
        self._runtimes = runtimes
        versions = [(each, each.contents.ort_version) for each in runtimes]
        self.runtimes.table.show_rows(
            ((each.name, runtime_kind(each), version or no_version(each), ", ".join(each.providers)), not version)
            for each, version in versions
        )
        self._update()

    def show_catalog(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.catalog.table.show_rows(
            ((row.title, catalog_state(row), row.version), row.state == "not-offered") for row in catalog.providers
        )
        self.policies.show_rows(((pick.policy, picked_device(pick)), False) for pick in catalog.policies)
        self.policies.setVisible(bool(catalog.policies))
        self._update()

    def show_message(self, text: str, level: str = "note") -> None:
        self._said = text, level
        colour = theme().palette.level(level) if level == "bad" else theme().palette.text
        self.message.setText(f'<span style="color:{colour}">{sentence_html(text)}</span>')
        self.message.setVisible(bool(text))

    def set_busy(self, is_busy: bool) -> None:
        """While one change is under way, no other can be asked for."""
        self._is_busy = is_busy
        self._update()

    def _recolour(self) -> None:
        self.show_message(*self._said)
        self.show_providers(self._statuses)
        self.show_runtimes(self._runtimes)
        if self._catalog:
            self.show_catalog(self._catalog)

    def _providers_page(self) -> _Page:
        page = _Page(_Table("Providers", ("Id", "Provider", "Evidence", "Adapter", "Driver", "Runtime")))
        self._get = page.add_button("Use", self._act_on_provider, primary=True)
        self._forget = page.add_button("Remove plugin", self._forget_plugin)
        page.buttons.addStretch()
        self._add_plugin = page.add_button("Add plugin library…", self.add_plugin_requested.emit)
        page.table.itemActivated.connect(self._use_if_available)
        return page

    def _runtimes_page(self) -> _Page:
        page = _Page(_Table("Runtimes", ("Runtime", "Kind", "ONNX Runtime", "Providers")))
        self._install = QPushButton("Install", autoDefault=False)
        page.buttons.addWidget(self._install)
        self.recipes = QMenu(self._install, toolTipsVisible=True)
        self._install.setMenu(self.recipes)
        self._adopt = page.add_button("Use a Python of mine…", self.adopt_requested.emit)
        self._add_machine = page.add_button("Add another machine…", self.add_machine_requested.emit)
        page.buttons.addStretch()
        self._clear = page.add_button("Clear its cache", self._clear_cache)
        self._remove = page.add_button("Remove", self._remove_runtime)
        return page

    def _catalog_page(self) -> _Page:
        page = _Page(_Table("Windows ML's providers", ("Provider", "State", "Version")))
        self.policies = _Table("Selection policies", ("Selection policy", "Picks"))
        self.policies.hide()
        page.column.insertWidget(1, self.policies, 1)
        page.column.insertWidget(0, plain_label("Providers that Windows downloads and keeps up to date", muted=True))
        self._download = page.add_button("Download…", self._download_chosen, primary=True)
        self._get_windows_ml = page.add_button("Install Windows ML", lambda: self.install_requested.emit("winml"))
        page.buttons.addStretch()
        return page

    def _catalog_row(self) -> CatalogRow | None:
        return self.catalog.table.chosen(self._catalog.providers if self._catalog else [])

    def _update(self) -> None:
        self._update_providers(self.providers.table.chosen(self._statuses))
        self._update_runtimes(self.runtimes.table.chosen(self._runtimes))
        row, catalog = self._catalog_row(), self._catalog
        lacks_runtime = catalog is not None and not catalog.runtime and not RECIPES["winml"].why_not_here
        self.catalog.say((catalog.note or f"As seen from the runtime `{catalog.runtime}`.") if catalog else "")
        self._download.setEnabled(not self._is_busy and row is not None and row.state == "not-downloaded")
        self._get_windows_ml.setVisible(lacks_runtime)
        for button in (
            self._get_windows_ml,
            self._install,
            self._adopt,
            self._add_machine,
            self._add_plugin,
            self._forget,
        ):
            button.setEnabled(not self._is_busy)

    def _update_providers(self, status: ProviderStatus | None) -> None:
        can_get = status is not None and bool(status.recipe or status.can_download)
        self._get.setEnabled(status is not None and (status.available or (can_get and not self._is_busy)))
        self._forget.setVisible(bool(status and status.library))
        if status is None or not can_get:
            self._get.setText("Use")
        else:
            self._get.setText("Download…" if status.can_download else f"Install {RECIPES[status.recipe].title}")
        if status is None:
            self.providers.say()
        elif status.available:
            bound = status.environment
            copies = copies_note(bound.runtime) if bound.is_remote else ""
            self.providers.say(package_versions(bound.packages), status.library, copies, *bound.notes)
        else:
            self.providers.say(status.reason, "" if can_get else status.next_step)

    def _update_runtimes(self, runtime: RuntimeStatus | None) -> None:
        self._remove.setEnabled(not self._is_busy and runtime is not None and runtime.kind != "default")
        self._clear.setVisible(bool(runtime and runtime.host))
        self._clear.setEnabled(not self._is_busy and bool(runtime and runtime.cached_bytes))
        if runtime:
            contents, held = runtime.contents, runtime.cached_bytes
            cache = f"Its cache holds {format_bytes(held)}." if held else "Its cache is empty."
            copies = "" if held is None else f"{copies_note(runtime.name)} {cache}"
            python = " ".join(runtime.command) + f", on {contents.os}" * bool(runtime.host and contents.os)
            self.runtimes.say(contents.problem, package_versions(contents.packages), python, copies)
        self.recipes.clear()
        installed = {each.name for each in self._runtimes}
        for recipe in RECIPES.values():
            action = self.recipes.addAction(recipe.title, lambda name=recipe.name: self.install_requested.emit(name))
            action.setEnabled(not recipe.why_not_here and recipe.name not in installed)
            action.setToolTip(plain_tip(recipe.why_not_here or ", ".join((recipe.build, *recipe.plugins))))
        self.recipes.addSeparator()
        self.recipes.addAction("Another version of ONNX Runtime…", lambda: self.install_requested.emit(""))

    def _use_if_available(self) -> None:
        if (status := self.providers.table.chosen(self._statuses)) and status.available:
            self.use_requested.emit(status.id)

    def _act_on_provider(self) -> None:
        status = self.providers.table.chosen(self._statuses)
        if status and status.can_download:
            self.download_requested.emit(status.id)
        elif status and status.recipe:
            self.install_requested.emit(status.recipe)
        else:
            self._use_if_available()

    def _forget_plugin(self) -> None:
        if status := self.providers.table.chosen(self._statuses):
            self.remove_plugin_requested.emit(provider_id(status.id))

    def _remove_runtime(self) -> None:
        if runtime := self.runtimes.table.chosen(self._runtimes):
            self.remove_runtime_requested.emit(runtime)

    def _clear_cache(self) -> None:
        if runtime := self.runtimes.table.chosen(self._runtimes):
            self.clear_cache_requested.emit(runtime.name)

    def _download_chosen(self) -> None:
        if row := self._catalog_row():
            self.download_requested.emit(row.id)
