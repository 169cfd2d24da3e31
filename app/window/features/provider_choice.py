"""The toolbar's provider list, and the chosen provider's options."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from ....runtime.results import ProviderStatus, SessionSettings, labelled
from ....runtime.targets import is_installed
from ....widgets.parts import menu_text, plain_tip, shortened
from ....widgets.popovers import OptionsEditor
from ..main_window import MainWindow

_MORE = " "
"""In place of a provider, for the entry that opens the Providers dialog."""
_LAST_DEFAULT = "provider.default"


def install(window: MainWindow) -> None:
    ProviderChoice(window)


def use_provider(window: MainWindow, provider: str) -> None:
    """And remember it for the next start."""
    if not window.is_unattended:
        window.settings.provider = provider
        window.settings.save()
    window.controller.choose_provider(provider)


def settings_for(window: MainWindow, provider: str) -> SessionSettings:
    """Each provider keeps settings of its own."""
    state, options = window.state, window.settings.provider_options.get(provider, {})
    if provider == state.provider:
        return state.request.settings
    return state.settings_of(provider) or SessionSettings(options=dict(options))


def _title(title: str, provider: str, evidence: str | None) -> str:
    is_unsaid = evidence and evidence != "hardware" and evidence not in title
    return " ".join(shortened(f"{labelled(title, provider)}{f' ({evidence})' if is_unsaid else ''}", 60).split())


class ProviderChoice(QComboBox):
    """For a saved report it lists the report's runs, and starts nothing."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(placeholderText="Best available provider")
        self.setAccessibleName("Provider")
        self._window, self._state = window, window.state
        self._given = window.state.provider
        """Named on the command line."""
        self._entries: list[tuple[str, str, str]] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMinimumWidth(190)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        window.commands.place(self, toolbar=100)
        window.commands.add("&Choose provider", self.showPopup, menu="Model", order=100, shortcut="Ctrl+Shift+P")
        self._options = window.commands.add(
            "Provider &options…", self._edit_options, menu="Model", order=105, toolbar=110, icon="options",
            tip="The chip, and other options of this provider",
        )  # fmt: skip
        self.activated.connect(self._choose)
        for event in (self._state.changed, self._state.request_changed):
            event.connect(self._update)
        window.devices.changed.connect(self._on_devices)
        self._state.graph_changed.connect(self._find_default)
        if not self._state.provider and window.settings.provider and is_installed(window.settings.provider):
            window.controller.choose_provider(window.settings.provider)

    def _on_devices(self) -> None:
        devices, settings = self._window.devices, self._window.settings
        status = devices.status(self._state.provider)
        is_gone = self._state.provider == settings.provider and not (status and status.available)
        # With a model open, a provider that only fails to start stays chosen, so that its error is seen.
        gives_way = is_gone and (self._state.path is None or not is_installed(self._state.provider))
        # Whoever only ever had the default gets the new one, such as an NPU whose provider has just been added.
        earlier = settings.value(_LAST_DEFAULT, "")
        follows_default = not is_gone and self._state.provider == settings.provider == earlier != self._given
        if devices.default not in ("", self._state.provider) and (
            not self._state.provider or gives_way or follows_default
        ):
            use_provider(self._window, devices.default)
        if devices.default != earlier and not self._window.is_unattended:
            settings.store(_LAST_DEFAULT, devices.default)
        self._update()

    def _find_default(self) -> None:
        if self._state.has_model and self._state.report and not self._state.provider:
            self._window.devices.survey()

    def _listed(self) -> list[tuple[str, str, str]]:
        """Provider, text and tooltip of each entry."""
        state = self._state
        runs = [
            (run.provider, _title(run.title, run.provider, run.evidence), run.environment.adapter)
            for run in (state.report.runs if state.report else [])
        ]
        if state.path and not state.has_model:
            return runs
        statuses = sorted(self._window.devices.statuses, key=lambda status: not status.available)
        entries = {
            status.id: provider_entry(status) for status in statuses if status.available or status.id == state.provider
        }
        for entry in [*runs, *([(state.provider, state.provider, "")] if state.provider else [])]:
            entries.setdefault(entry[0], entry)
        return [*entries.values(), (_MORE, "More providers…", "")]

    def _update(self) -> None:
        state, entries = self._state, self._listed()
        if entries != self._entries:
            self._entries = entries
            self.clear()
            for index, (provider, text, tip) in enumerate(entries):
                self.addItem(text, provider)
                self.setItemData(index, plain_tip(tip), Qt.ItemDataRole.ToolTipRole)
        is_saved = state.path is not None and not state.has_model
        if is_saved:
            runs = state.report.runs if state.report else []
            self.setCurrentIndex(next((index for index, run in enumerate(runs) if run is state.run), -1))
        else:
            self.setCurrentIndex(self.findData(state.provider))
        self._options.setEnabled(not is_saved and bool(state.provider))
        self._options.setIconText("Options" if is_saved else self._describe_options())

    def _describe_options(self) -> str:
        chosen, status = self._state.request.settings.options, self._window.devices.status(self._state.provider)
        if len(chosen) != 1:
            return f"{len(chosen)} options" if chosen else "Options"
        [(key, value)] = chosen.items()
        labels = next((dict(option.choices) for option in (status.options if status else []) if option.key == key), {})
        return menu_text(labels[value]) if key == "chip" and value in labels else "1 option"

    def _choose(self, index: int) -> None:
        state = self._state
        if state.report and not state.has_model:
            state.show_run(state.report.runs[index])
        elif self._entries[index][0] == _MORE:
            self._update()
            self._window.hooks.views["providers"]()
        elif (provider := self._entries[index][0]) != state.provider:
            use_provider(self._window, provider)

    def _edit_options(self) -> None:
        window, request, provider = self._window, self._state.request, self._state.provider
        status = window.devices.status(provider) or window.devices.status(provider.split(",")[0])
        editor = OptionsEditor(window, status.options if status else [], request.settings.options, request.timeout)

        def apply() -> None:
            window.settings.provider_options = window.settings.provider_options | {provider: editor.chosen()}
            window.settings.save()
            settings = replace(self._state.request.settings, options=editor.chosen())
            window.controller.change_request(settings=settings, timeout=float(editor.timeout.value()))

        editor.accepted.connect(apply)
        editor.show_below(window.commands.toolbar.widgetForAction(self._options) or self)


def provider_entry(status: ProviderStatus) -> tuple[str, str, str]:
    """Its id, text and tooltip in a list."""
    title = _title(status.title, status.id, status.evidence if status.available else "not available")
    return status.id, title, status.environment.adapter or status.reason
