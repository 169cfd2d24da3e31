"""Trying other settings: the menu, the sentence on what they changed, and the code that reproduces them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, get_args

from PySide6.QtWidgets import QMenu

from .....model.errors import InputError
from .....model.units import counted
from .....report.document import Run
from .....report.what_if import describe_effect, describe_settings
from .....runtime.providers import find_known_provider
from .....runtime.results import OptimizationLevel, SessionSettings
from .....widgets.parts import Command, add_to_menu
from .....workflows.request import Request
from ...copying_code import COPY_AS_CODE, fill_with_languages, offer_languages
from ...main_window import MainWindow
from ...state import Selection

if TYPE_CHECKING:
    from .....runtime.session_code import SessionDescription

_NOTICE = "what-if"


class WhatIf:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._last: tuple[Request, Run] | None = None
        """The last request that was answered in full."""
        self.menu = QMenu("What if", window)
        self._code_menu = QMenu(COPY_AS_CODE, window)
        self.menu.aboutToShow.connect(self._fill_menu)
        window.commands.place(self.menu, menu="Analyse", order=115, needs="run")
        window.hooks.graph_menu.append(self._node_commands)
        self._state.opened.connect(self._forget)
        self._state.stage_changed.connect(self._forget)
        self._state.request_changed.connect(lambda: window.notices.dismiss(_NOTICE))
        self._state.changed.connect(self._summarise)

    @property
    def _settings(self) -> SessionSettings:
        return self._state.request.settings

    @property
    def can_force(self) -> bool:
        run = self._state.run
        provider = find_known_provider(run.environment.execution_provider) if run else None
        return self._state.has_model and provider is not None and provider.force_cpu_options([]) is not None

    def toggle_pass(self, name: str) -> None:
        off = self._settings.disabled_passes
        self._change(disabled_passes=[each for each in off if each != name] if name in off else [*off, name])

    def force_to_cpu(self, nodes: Sequence[str]) -> None:
        self._change(force_cpu=list(dict.fromkeys((*self._settings.force_cpu, *nodes))))

    def back_to_defaults(self) -> Command | None:
        plain = SessionSettings(options=self._settings.options)
        back = partial(self._window.controller.change_request, settings=plain)
        return Command("Back to the defaults", back) if self._settings != plain else None

    def _with_session(self, use: "Callable[[MainWindow, SessionDescription, str], None]") -> None:
        from .....runtime.session_code import describe_session
        from .....runtime.targets import resolve_target

        state, report, run = self._state, self._state.report, self._state.run
        if report is None or run is None:
            return
        try:
            target = resolve_target(run.provider, run.settings, state.request.custom_op_libraries)
            use(self._window, describe_session(target, report.model, report.graph), str(state.path))
        except InputError as error:
            self._window.notify(str(error), "warning")

    def _change(self, **changes: object) -> None:
        self._window.controller.change_request(settings=replace(self._settings, **changes))

    def _node_commands(self, selection: Selection) -> Iterator[Command]:
        run, forced = self._state.run, self._settings.force_cpu
        if not (selection.nodes and run and run.device != "cpu" and self._state.has_model):
            return
        chosen = set(selection.nodes)
        if on_device := [each.id for each in run.nodes if each.id in chosen and each.device == run.device]:
            text = "Force onto the CPU" if self.can_force else f"Force onto the CPU (not with {run.title})"
            yield Command(text, partial(self.force_to_cpu, on_device), enabled=self.can_force)
        if chosen.intersection(forced):
            yield Command(
                "Stop forcing onto the CPU", partial(self._change, force_cpu=[n for n in forced if n not in chosen])
            )

    def _fill_menu(self) -> None:
        menu, settings, run = self.menu, self._settings, self._state.run
        menu.clear()
        if run is None or not self._state.has_model:
            menu.addAction("Open the model to try other settings").setEnabled(False)
            return
        menu.addAction("Optimization level").setEnabled(False)
        in_use = settings.level or run.settings.level
        for level in get_args(OptimizationLevel):
            self._add(level.capitalize(), partial(self._change, level=level), level == in_use)
        fired = [step.name for step in run.passes or () if step.can_disable]
        if names := list(dict.fromkeys((*fired, *settings.disabled_passes))):
            menu.addSeparator()
            menu.addAction("Passes").setEnabled(False)
        for name in names:
            self._add(name, partial(self.toggle_pass, name), name not in settings.disabled_passes)
        menu.addSeparator()
        for command in self._node_commands(self._state.selection):
            if command.enabled:
                self._add(f"Selection: {command.text[0].lower()}{command.text[1:]}", command.run)
        if settings.force_cpu:
            self._add(f"Release {counted(len(settings.force_cpu), 'forced node')}", partial(self._change, force_cpu=[]))
        if back := self.back_to_defaults():
            add_to_menu(menu, back)
        self._code_menu.clear()
        self._with_session(partial(fill_with_languages, self._code_menu))
        menu.addMenu(self._code_menu)

    def _add(self, text: str, run: Callable[[], object], checked: bool | None = None) -> None:
        add_to_menu(self.menu, Command(text, run), checked)

    def _forget(self) -> None:
        self._last = None

    def _summarise(self) -> None:
        state, run, request = self._state, self._state.run, self._state.request
        if not state.has_model or state.is_outdated or run is None or not (run.summary or run.error):
            return
        last, self._last = self._last, (request, run)
        if last is None or last[1].provider != run.provider:
            return
        earlier = last[0]
        pins = map(state.own_sizes, (earlier.dims, request.dims))
        if changed := describe_settings(earlier.settings, request.settings, *pins):
            effect, level = describe_effect(last[1], run)
            undo = partial(self._window.controller.change_request, settings=earlier.settings, dims=earlier.dims)
            commands = [
                Command("Undo", undo),
                Command(f"{COPY_AS_CODE}…", partial(self._with_session, offer_languages)),
            ]
            self._window.notify(f"{changed}: {effect}", level, commands, key=_NOTICE)
