"""The graph's colours for sensitivity."""

from ...compiler.quantization.results import Quantization
from ...diagram.painting.colouring import Heat
from ...model.units import format_error

PARTS = {"error": "Sensitivity", "weights": "Sensitivity of weights", "activations": "Sensitivity of activations"}
"""By the field of `Sensitivity` that each shows."""


def errors_of(outcome: Quantization | None, part: str) -> dict[str, float]:
    """By node."""
    errors = ((each.node, getattr(each, part)) for each in (outcome.sensitivity if outcome else ()))
    return {node: error for node, error in errors if error is not None}


def heat_of(outcome: Quantization | None, part: str) -> Heat:
    return Heat(errors_of(outcome, part), PARTS[part].lower(), format_error, combine="max")
