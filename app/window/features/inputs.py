"""What the model is given: sizes for its free dimensions, input files and custom-operator libraries."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ....compiler.results import Cause, Finding
from ....model.graph import FreeDimension
from ....model.units import format_shape
from ....widgets.dialogs import choose_files
from ....widgets.dimension_editor import DimensionEditor
from ....widgets.parts import Command, Row, Section
from ..main_window import MainWindow
from ..opening import INPUT_SUFFIXES, LIBRARY_SUFFIXES
from ..state import Selection

_MOST_SIZES_SHOWN = 4


def install(window: MainWindow) -> None:
    Inputs(window)


class Inputs:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state, self._controller = window, window.state, window.controller
        self._dimensions_action = window.commands.add(
            "&Dimensions…", self._edit_dimensions, menu="Model", order=200, toolbar=200, icon="dimensions",
            shortcut="Ctrl+D", tip="Set or pin the sizes that the model leaves free",
        )  # fmt: skip
        window.commands.add(
            "&Input files…", self._choose_inputs, menu="Model", order=210, shortcut="Ctrl+I", needs="model"
        )
        window.commands.add("Custom operator &library…", self._choose_libraries, menu="Model", order=220, needs="model")
        window.hooks.details.append(self._details)
        window.hooks.finding_buttons.append(self._offer_dimensions)
        window.hooks.remedies.append(self._remedies)
        window.hooks.offer_pins = self._offer_pins
        self._state.changed.connect(self._update)
        self._state.request_changed.connect(self._update)
        self._state.request_changed.connect(window.refresh)

    def _dimensions(self) -> list[FreeDimension]:
        """As last asked for, which a refused or unfinished request has not put in the report."""
        report, request = self._state.report, self._state.request
        if report is None or not self._state.has_model:
            return report.model.dimensions if report else []
        pins, free = map(self._state.own_sizes, (request.dims, request.run_dims))
        sizes, sources = free | pins, dict.fromkeys(free, "given") | dict.fromkeys(pins, "pinned")
        return [
            replace(
                each,
                value=sizes.get(each.name, each.value),
                pinned=each.name in pins,
                source=sources.get(each.name, each.source),
            )
            for each in report.model.dimensions
        ]

    def _update(self) -> None:
        dimensions, text = self._dimensions(), "Dimensions"
        pinned = sum(each.pinned for each in dimensions)
        if dimensions:
            state = "pinned" if pinned == len(dimensions) else "partly pinned" if pinned else "free"
            is_short = len(dimensions) <= _MOST_SIZES_SHOWN
            sizes = format_shape([each.value for each in dimensions]) if is_short else f"{len(dimensions)} dimensions"
            text = f"{sizes}, {state}"
        self._dimensions_action.setIconText(text)
        self._dimensions_action.setEnabled(self._state.has_model and bool(dimensions))

    def _edit_dimensions(self) -> None:
        self._open_editor({}, self._controller.change_request)

    def _offer_pins(self, sizes: dict[str, int], caution: str, use: Callable[..., object]) -> None:
        if caution:
            self._open_editor(sizes, use)
        else:
            state, request = self._state, self._state.request
            pins = state.with_own_sizes(request.dims, state.own_sizes(request.dims) | sizes)
            use(dims=pins, run_dims=request.run_dims)

    def _open_editor(self, offered: dict[str, int], use: Callable[..., object]) -> None:
        before = {each.name: each.value for each in self._dimensions()}
        editor = DimensionEditor(self._window, self._dimensions(), offered)

        def apply() -> None:
            # A size that the user left alone goes on following the input files.
            state, request = self._state, self._state.request
            asked = state.own_sizes(request.run_dims | request.dims)
            free = {name: size for name, size in editor.chosen(False).items() if name in asked or size != before[name]}
            pins = state.with_own_sizes(request.dims, editor.chosen(True))
            use(dims=pins, run_dims=state.with_own_sizes(request.run_dims, free))

        editor.accepted.connect(apply)
        editor.show_below(self._window.commands.toolbar.widgetForAction(self._dimensions_action) or self._window)

    def _choose(self, title: str, suffixes: Sequence[str], use: Callable[[list[Path]], object]) -> None:
        model = Path(self._state.document.path) if self._state.document else self._state.request.model
        choose_files(self._window, title, {title: suffixes}, model.parent, use)

    def _choose_inputs(self) -> None:
        self._choose("Input files", INPUT_SUFFIXES, lambda paths: self._set_inputs(list(map(str, paths))))

    def _choose_input_for(self, name: str) -> None:
        others = [each for each in self._state.request.inputs if not each.startswith(f"{name}=")]
        self._choose("Input file", INPUT_SUFFIXES, lambda paths: self._set_inputs([*others, f"{name}={paths[0]}"]))

    def _set_inputs(self, inputs: list[str]) -> None:
        self._controller.change_request(inputs=inputs)

    def _choose_libraries(self) -> None:
        self._choose(
            "Libraries", LIBRARY_SUFFIXES, lambda paths: self._controller.change_request(custom_op_libraries=paths)
        )

    def _remedies(self, message: str) -> list[Command]:
        """Buttons for the command-line flags that a message names."""
        offered = {
            "--inputs": Command("Choose input files…", self._choose_inputs),
            "--custom-ops": Command("Choose its library…", self._choose_libraries),
            "--dim": Command("Set dimensions…", self._edit_dimensions),
        }
        return [command for flag, command in offered.items() if flag in message and self._state.has_model]

    def _offer_dimensions(self, item: Cause | Finding) -> list[Command]:
        is_about_dimensions = isinstance(item, Cause) and item.details.get("dimensions")
        return [Command("Dimensions…", self._edit_dimensions)] if is_about_dimensions and self._state.has_model else []

    def _details(self, selection: Selection) -> list[Section]:
        graph, request = self._state.graph, self._state.request
        if graph is None or not self._state.has_model:
            return []
        if selection.tensor in graph.inputs:
            name = graph.tensors[selection.tensor or ""].name
            choose = Command("Take its values from a file…", lambda: self._choose_input_for(name))
            return [Section("Values", commands=[choose], order=30)]
        if selection:
            return []
        commands = [Command("Choose files…", self._choose_inputs)]
        commands += [Command("Generate them instead", lambda: self._set_inputs([]))] if request.inputs else []
        files = [Row("", each) for each in request.inputs]
        text = "" if files else f"Generated to suit the graph, from seed {request.seed}."
        sections = [Section("Input values", files, text, commands, order=75)]
        if request.custom_op_libraries:
            unload = Command("Stop using them", lambda: self._controller.change_request(custom_op_libraries=[]))
            rows = [Row("", str(path)) for path in request.custom_op_libraries]
            sections.append(Section("Custom operator libraries", rows, commands=[unload], order=76))
        return sections
