"""Whether a provider's logits, forced through the CPU's text, are the CPU's as far as rounding allows."""

import numpy as np

from ...model.units import counted, format_error
from ..accuracy.agreement import Difference, difference
from ..accuracy.precision import Precision
from .results import TokenAgreement


def judge_tokens(expected: np.ndarray, actual: np.ndarray, precision: Precision) -> TokenAgreement:
    """Both have a row of logits for each step. The result names no node yet."""
    steps = list(zip(expected, actual, strict=True))
    differences = [difference(wanted, got) for wanted, got in steps]
    is_same = [_choice(wanted) == _choice(got) for wanted, got in steps]
    is_right = [
        found.is_usable(precision) and (same or _is_near_tie(*step, precision))
        for found, same, step in zip(differences, is_same, steps, strict=True)
    ]
    errors = [float(f"{each.error:.3g}") for each in differences]
    agreement = TokenAgreement(len(steps), sum(is_same), max(errors), "match", precision=precision.name)
    agreement.step_errors = errors
    if all(is_right):
        agreement.text = _describe_match(agreement)
    else:
        first = agreement.first_divergent_step = is_right.index(False)
        agreement.verdict = "differs"
        agreement.text = _describe_divergence(agreement, first, differences[first], is_same[first])
    return agreement


def _choice(logits: np.ndarray) -> int | None:
    return None if np.isnan(logits).any() else int(logits.argmax())


def _is_near_tie(expected: np.ndarray, actual: np.ndarray, precision: Precision) -> bool:
    """One kernel's rounding of each of the two logits would close the gap that the CPU has between them."""
    best, chosen = float(expected.max()), float(expected[actual.argmax()])
    return not best - chosen > 2 * precision.tolerance * max(abs(best), 1.0)


def _describe_match(agreement: TokenAgreement) -> str:
    steps, ties = agreement.steps, agreement.steps - agreement.same_tokens
    logits = f"The logits are within {format_error(agreement.error)}" if agreement.error else "The logits are equal"
    if not ties:
        return f"It chooses the CPU's token at {f'all {steps:,} steps' if steps > 1 else 'the one step'}. {logits}."
    return (
        f"It chooses the CPU's token at {agreement.same_tokens:,} of {counted(steps, 'step')}. The rest are near ties, "
        f"which rounding at {agreement.precision} explains. {logits}."
    )


def _describe_divergence(agreement: TokenAgreement, step: int, found: Difference, is_same: bool) -> str:
    where = f"token {step + 1:,} of {agreement.steps:,}" if step else "the first token"
    how = found.defect or f"they are off by {format_error(found.error)}{', and choose another token' * (not is_same)}"
    return f"The logits part from the CPU's at {where}: {how}."
