"""What fixing did: before and after side by side, each change with its undo, and what is left."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal, SignalInstance
from PySide6.QtWidgets import QFrame

from ...compiler.rewrites.results import FixOutcome, FixStep, Offer
from ...report.sections import fix
from ..parts import Command
from ..theme import theme
from .cards import CardColumn, card, offer_parts, offer_title
from .code_view import code_card
from .goal_view import GoalView


class FixView(GoalView):
    undo_requested = Signal(object)
    """Carries the `FixStep`, as does `redo_requested`."""
    redo_requested = Signal(object)
    offer_accepted = Signal(object)

    def __init__(self) -> None:
        super().__init__(column := CardColumn())
        self._column = column
        self._shown: tuple[FixOutcome | None, Sequence[FixStep], bool] = (None, (), False)
        theme().changed.connect(self._rebuild)

    def show_outcome(self, outcome: FixOutcome, undone: Sequence[FixStep], editable: bool) -> None:
        if (outcome, undone, editable) != self._shown:
            self._shown = outcome, list(undone), editable
            self._rebuild()

    def leading_commands(self, outcome: FixOutcome) -> list[Command]:
        """What belongs before saving among the banner's buttons: the offer that gains more than saving would."""
        if (offer := outcome.best_offer) is None:
            return []
        return [Command(offer_title(offer), partial(self.offer_accepted.emit, offer), offer.steps[0].text)]

    def _rebuild(self) -> None:
        (outcome, undone, editable), column = self._shown, self._column
        column.clear()
        if outcome is None:
            return

        def button(text: str, signal: SignalInstance, subject: object) -> list[Command]:
            return [Command(text, partial(signal.emit, subject))] if editable else []

        def offer_card(offer: Offer) -> QFrame:
            return card(offer_parts(offer), *button(offer_title(offer), self.offer_accepted, offer))

        best = outcome.best_offer
        column.add(fix.BEST_OFFER, [offer_card(best)] if best else [])
        column.add_section(fix.before_and_after(outcome))
        steps = [card([fix.step_item(step)], *button("Undo", self.undo_requested, step)) for step in outcome.steps]
        column.add(fix.changes(outcome).title, steps)
        column.add_section(fix.config_section(outcome.config_changes))
        for code, target in zip(fix.session_code(outcome), outcome.stages or outcome.effects, strict=True):
            if code.blocks:
                languages = {"python": target.python} | target.code
                column.add(code.title, [code_card(languages, self.code_saving_requested.emit)])
        column.add(fix.OFFERS, [offer_card(each) for each in outcome.offers if each is not best])
        titles = [(replace(fix.step_item(step), notes=()), step) for step in undone]
        column.add("Undone", [card([item], *button("Redo", self.redo_requested, step)) for item, step in titles])
        column.add_items(fix.other_providers(outcome))
        column.add_items(fix.remaining(outcome))
