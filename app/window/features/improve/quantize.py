"""The Quantize page, the graph's colours for sensitivity, and promoting and demoting a layer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from .....compiler.quantization.results import Obstacle, Quantization, QuantizeChoices
from .....model.operators import quantizing_node
from .....model.units import format_error, format_share
from .....report.document import Report
from .....report.sections import quantization
from .....runtime.results import NumberForm
from .....widgets.dialogs import choose_files
from .....widgets.empty_state import Invitation
from .....widgets.improve.sensitivity import PARTS, errors_of, heat_of
from .....widgets.parts import Command, Row, Section
from .....workflows.request import Request
from ....jobs import tasks
from ....jobs.job import Job
from ...advice import advised_commands
from ...hooks import ColourMode
from ...main_window import MainWindow
from ...state import Selection
from .goal import moved, without_forced, without_pinned
from .sampled_goal import SampledGoal, SampledPlan

if TYPE_CHECKING:
    from .....widgets.improve.quantize_view import QuantizeView

_TIP = "Make a smaller model in the form that the chip wants"
_ABOUT = (
    "Calibrate on your samples, find the layers that lose most, and give only those more bits. "
    "Without real samples the result is fit for placement and timing only. Your file stays as it is."
)
_ABOUT_MEASURING = (
    "Beside the float model that it was made from, each layer's share of its error can be measured. "
    "To make another form, open that model and quantize it."
)


@dataclass
class _Plan(SampledPlan):
    choices: QuantizeChoices = field(default_factory=QuantizeChoices)
    original: Path | None = None
    """The float model, where the open one is quantized already and is only measured."""


class Quantizing(SampledGoal[Quantization, _Plan, "QuantizeView"]):
    title, doing, done, section = "Quantize", "Quantizing", "Quantized", "quantization"

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window, _Plan, order=30)
        self._is_quantized: tuple[object, bool] = (None, False)
        window.commands.add("Quantize…", self._open, order=132, tip=_TIP, needs="model")
        window.hooks.advised["quantize"] = lambda flags, _: Command("Quantize…", partial(self._offer, flags), _TIP)
        window.hooks.graph_menu.append(lambda selection: self._layer_commands(selection.nodes, only_enabled=True))
        window.hooks.details.append(self._details)
        for part, title in PARTS.items():
            window.graph.colour_modes[f"sensitivity {part}"] = ColourMode(
                title,
                lambda _, part=part: bool(errors_of(self._outcome, part)),
                lambda _, part=part: heat_of(self._outcome, part),
            )
        window.devices.changed.connect(self._update)
        self._state.graph_changed.connect(self._update)
        self._state.selection_changed.connect(self._show_selection)
        window.page_changed.connect(lambda _: self._show_selection(None))
        window.reveal_requested.connect(lambda _: self._show_selection(None, reveal=True))

    @property
    def _is_measuring(self) -> bool:
        graph = self._state.graph
        if self._is_quantized[0] is not graph:
            self._is_quantized = graph, bool(graph and quantizing_node(graph))
        return self._is_quantized[1]

    @property
    def _verb(self) -> str:
        return "Measure" if self._is_measuring else self.title

    def _make_view(self) -> "QuantizeView":
        from .....widgets.improve.quantize_view import QuantizeView

        view = QuantizeView(self._layer_commands, self._obstacle_commands)
        view.nodes_selected.connect(lambda nodes: self._state.select(Selection(tuple(nodes)), self))
        view.graph.context_menu_requested.connect(
            lambda menu, nodes, _: self._window.graph.extend_menu(menu, Selection(tuple(nodes)))
        )
        return view

    def _invitation(self) -> Invitation:
        if self._is_measuring:
            choose = Command("Choose the float original…", self._choose_original)
            return Invitation("This model is quantized already", _ABOUT_MEASURING, choose)
        return Invitation("Quantize for the chip", _ABOUT, Command("Quantize", self.start))

    def _stand_in(self) -> Invitation | None:
        state = self._state
        if not (state.has_model and state.folder and (part := state.folder.part(state.stage[0]))):
            return super()._stand_in()
        text = "Open a part as a file, quantize that, and put the result in a copy of the folder."
        open_part = Command(f"Open {part.file}", partial(self._open_part, state.request.model / part.file))
        return Invitation("Quantize takes one file", text, open_part)

    def _open_part(self, file: Path) -> None:
        self._window.controller.open(file)
        self._window.show_page(self._page)

    def _offer(self, flags: str) -> None:
        forms = self._open().controls.forms
        if (named := re.search(r"--to (\w+)", flags)) and named[1] in get_args(NumberForm):
            forms.setCurrentIndex(forms.findData(named[1]))

    def start(self) -> None:
        """A measurement that failed may have had the wrong original, so that is asked for again."""
        if self._is_measuring and not (self._is_editable and self._plan().original):
            self._choose_original()
        else:
            super().start()

    def _choose_original(self) -> None:
        def measure(paths: list[Path]) -> None:
            self._start_when_ready(replace(self._chosen_plan(), original=paths[0]))

        choose_files(self._window, "Float original", {"Models": [".onnx"]}, self._users_file.parent, measure)

    def _fill_controls(self, view: "QuantizeView", plan: _Plan) -> None:
        controls = view.controls
        controls.forms.setCurrentIndex(max(0, controls.forms.findData(plan.choices.to)))
        controls.search.setChecked(plan.choices.search)
        controls.error.setValue(100 * plan.choices.max_error)

    def _read_controls(self, view: "QuantizeView", plan: _Plan) -> _Plan:
        controls, form = view.controls, view.controls.forms.currentData()
        # Another form has other layers.
        choices = plan.choices if form == plan.choices.to else QuantizeChoices(form)
        choices = replace(choices, max_error=controls.max_error, search=controls.search.isChecked())
        return replace(plan, choices=choices, original=self._plan().original)

    def _start(self, plan: _Plan) -> None:
        request, choices = self._request(plan), replace(plan.choices, data=plan.data)
        if graph := self._state.graph:
            # An id may be another node's name, and names come first.
            choices.promote, choices.demote = ([*map(graph.label, each)] for each in (choices.promote, choices.demote))
        if original := plan.original:
            options = {"original": original, "data": plan.data, "max_error": choices.max_error}
            self._run(plan, request, lambda _: Job("Measuring", tasks.measure_quantized, request, **options))
        else:
            self._run(
                plan, request, lambda draft: Job(self.doing, tasks.quantize, request, choices=choices, draft=draft)
            )

    def _has_draft(self, outcome: Quantization) -> bool:
        return outcome.has_model

    def _request_for(self, outcome: Quantization, plan: _Plan, asked: Request) -> Request | None:
        return without_forced(without_pinned(asked)) if outcome.has_model and outcome.is_acceptable else None

    def _compare(self, **options: object) -> None:
        super()._compare(max_error=self._plan().choices.max_error)

    def _update(self) -> None:
        super()._update()
        if self._view:
            status = self._window.devices.status(self._state.provider)
            self._view.controls.show_default(status and status.number_form, self._is_measuring)

    def _best_so_far(self, outcome: Quantization, report: Report) -> str:
        is_built = outcome.error is not None
        return quantization.headline(replace(outcome, is_complete=True), report.graph) if is_built else ""

    def _show(self, view: "QuantizeView", outcome: Quantization, editable: bool) -> None:
        if graph := self._state.graph:
            view.show_outcome(outcome, graph, editable)

    def _announce(self, view: "QuantizeView", outcome: Quantization, editable: bool) -> None:
        commands, note, plan = self._model_commands(outcome) if editable else [], "", self._plan()
        if commands and not outcome.is_acceptable:
            commands, note = [replace(commands[0], text="Save anyway…")], "It was not kept as a version."
        if editable and plan.original:
            commands.append(Command("Another original…", self._choose_original))
        if editable and (plan.choices.promote or plan.choices.demote):
            forget = partial(self._start, replace(plan, choices=replace(plan.choices, promote=[], demote=[])))
            commands.append(Command("Reset layers", forget, "Forget which layers you promoted and demoted"))
        view.banner.show_message(
            outcome.text, quantization.tone_of(outcome), note, commands, has_primary=outcome.has_model and not note
        )

    def _show_selection(self, source: object, reveal: bool = False) -> None:
        if self._view and source is not self and self._window.page == self._page:
            self._view.set_selection(self._state.selection.nodes, reveal)

    def _layer_commands(self, nodes: Sequence[str], only_enabled: bool = False) -> list[Command]:
        if not ((outcome := self._outcome) and outcome.form and outcome.sensitivity and self._state.has_model):
            return []
        chosen, promoted = set(nodes) if self._is_editable else set(), set(outcome.promoted)
        up = [each.node for each in outcome.sensitivity if each.node in chosen and each.node not in promoted]
        down = [node for node in outcome.promoted if node in chosen]
        commands = [
            Command("Promote", partial(self._move, up, []), "Give it more bits, and quantize again", bool(up)),
            Command("Demote", partial(self._move, [], down), "Keep it at few bits, and quantize again", bool(down)),
        ]
        return [each for each in commands if each.enabled or not only_enabled]

    def _move(self, up: list[str], down: list[str]) -> None:
        choices = (plan := self._plan()).choices
        choices.promote, choices.demote = moved(choices.promote, up, down), moved(choices.demote, down, up)
        self._start(plan)

    def _obstacle_commands(self, obstacle: Obstacle) -> list[Command]:
        show = Command("Show", partial(self._window.reveal, Selection(tuple(obstacle.nodes))), "In the graph")
        advised = advised_commands(self._window, obstacle.advice, obstacle.nodes)
        return [show, *advised] if obstacle.nodes else advised

    def _details(self, selection: Selection) -> Iterator[Section]:
        outcome = self._outcome if len(selection.nodes) == 1 else None
        for layer in (each for each in (outcome.sensitivity if outcome else ()) if each.node == selection.nodes[0]):
            errors = {"Weights": layer.weights, "Activations": layer.activations}
            rows = [Row(title, format_error(error)) for title, error in errors.items() if error is not None]
            commands = self._layer_commands(selection.nodes, only_enabled=True)
            about = quantization.about_sensitivity([layer])
            yield Section("Sensitivity", [*rows, Row("Share", format_share(layer.share))], about, commands, order=35)
