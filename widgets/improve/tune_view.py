"""What tuning gained, the choices worth having, and the code that runs the one that was chosen."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QSplitter, QWidget

from ...compiler.tuning.results import Choice, Tuning
from ...report.sections import fix, tuning
from ...report.sections.blocks import sentences
from ..layouts import hbox
from ..parts import Command, command_button, plain_label
from ..theme import theme
from .cards import CardColumn, card, heading_of, items_of, offer_parts, offer_title, short_table
from .code_view import CodeView, code_card
from .controls import Controls
from .goal_view import ControlledView

_LONGEST_S = 24 * 3600


class TuneControls(Controls):
    def __init__(self) -> None:
        super().__init__()
        self.seconds = QSpinBox(suffix=" s", minimum=1, maximum=_LONGEST_S, singleStep=30)
        self.add("Time limit", self.seconds, "Nothing further is tried after this long")
        self.error.setSpecialValueText("rounding only")


class TuneView(ControlledView[TuneControls]):
    choice_picked = Signal(object)
    step_declined = Signal(str)
    offer_accepted = Signal(object)

    def __init__(self) -> None:
        super().__init__(halves := QSplitter(childrenCollapsible=False), TuneControls())
        self._shown: tuple[Tuning, bool] | None = None
        self._column, self.code = CardColumn(), CodeView(self.code_saving_requested.emit)
        halves.addWidget(self._column)
        halves.addWidget(self.code)
        halves.setSizes([1200, 1000])
        theme().changed.connect(self._rebuild)

    def show_outcome(self, outcome: Tuning, editable: bool) -> None:
        if self._shown != (outcome, editable):
            self._shown = outcome, editable
            self._rebuild()

    def _rebuild(self) -> None:
        if self._shown is None:
            return
        (outcome, editable), column = self._shown, self._column
        column.clear()
        parts = [
            *items_of(tuning.result(outcome)),
            *self._choices(outcome, editable),
            *sentences("warning", *outcome.cautions),
        ]
        column.add(heading_of(tuning.result(outcome)), [card(parts)] if parts else [])
        steps, cards = tuning.steps(outcome), []
        for item, step in zip(items_of(steps), outcome.steps, strict=True):
            decline = Command("Leave out", partial(self.step_declined.emit, step.id), "Tune again without this step")
            cards.append(card([item], *[decline] * editable))
        column.add(steps.title, cards)
        column.add_section(fix.config_section(outcome.config_changes))
        # The main part's code has the other half of the page.
        for part in (each for each in outcome.parts[1:] if each.code):
            column.add(f"Run {part.part} like this", [code_card(part.code, self.code_saving_requested.emit)])
        cards = []
        for offer in outcome.offers:
            accept = Command(offer_title(offer), partial(self.offer_accepted.emit, offer))
            cards.append(card(offer_parts(offer), *[accept] * editable))
        column.add(fix.OFFERS, cards)
        column.add_section(tuning.untested(outcome))
        column.add_section(tuning.rejected(outcome))
        self.code.show_code(outcome.code, outcome.windows_ml_code if outcome.windows_ml_code != outcome.code else {})
        self.code.setVisible(bool(outcome.code))

    def _choices(self, outcome: Tuning, editable: bool) -> list[QWidget]:
        if not (rows := tuning.choices(outcome)).rows:
            return []
        table = short_table("Choices worth having", rows, stretching=-1)
        table.mark([place for place, each in enumerate(outcome.choices) if each.is_chosen])
        if not (editable and any(each.is_alternative for each in outcome.choices)):
            return [table]

        def picked() -> list[Choice]:
            return [outcome.choices[index.row()] for index in table.selectionModel().selectedRows()]

        use = command_button(Command("Use this one", lambda: self.choice_picked.emit(picked()[0]), enabled=False))
        table.rows_chosen.connect(lambda _: use.setEnabled([each.is_alternative for each in picked()] == [True]))
        hint = plain_label("Select another choice to get its model and its code.", muted=True, wrap=True)
        hbox(hint, use, on=(row := QWidget()), grow=hint, margins=(0, 4, 0, 4))
        return [table, row]
