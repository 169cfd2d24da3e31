"""What reducing a model yields, as plain data that reports hold."""

import base64
from dataclasses import field
from typing import Literal

from ..model.errors import InputError
from ..model.records import record

FaultKind = Literal["failure", "wrong-answer", "fallback"]
OwnValues = Literal["nothing", "inputs", "weights"]

WORST_ELEMENTS, FIRST_ELEMENTS = 3, 3
"""How many elements of a wrong output are quoted."""
MOST_PASTED_BYTES = 12_000
"""Of a model and its inputs, once compressed, inside a script."""


@record
class Element:
    index: list[int]
    expected: str
    """As text, which keeps NaN and all 64 bits of an integer."""
    actual: str


@record
class WrongOutput:
    """An output of the reduced model on the provider, against the CPU without optimizations."""

    tensor: str
    error: float
    size: int
    far_off: int
    """How many elements are another integer, or are off by more than a tenth of their own or the typical size."""
    defect: str = ""
    """A difference in kind, such as another shape or NaNs."""
    elements: list[Element] = field(default_factory=list)
    """The worst few, then the first few."""


@record
class Reduction:
    provider: str
    fault: FaultKind | None
    """None where the model showed no fault, so that there was nothing to reduce."""
    text: str
    """The result in a sentence or two."""
    nodes_before: int = 0
    nodes: list[str] = field(default_factory=list)
    """The nodes of the file that are left, constants aside."""
    trials: int = 0
    is_complete: bool = False
    """False after a cancel: fewer nodes may do."""
    weights_replaced: bool = False
    """Weights and input values are random ones, with which the fault was seen again."""
    names_replaced: bool = False
    holds: OwnValues | None = None
    """What is still the user's own: `weights` means inputs as well. None where that was not recorded."""
    model: str = ""
    """The reduced model in base64, where it is small and holds nothing of the user's, or they asked for it."""
    inputs: str = ""
    """Its inputs as an .npz in base64, likewise."""
    wrong_outputs: list[WrongOutput] = field(default_factory=list)
    """Likewise only where the values are random ones, or the user asked."""
    small_values: dict[str, str] = field(default_factory=dict)
    """The values of its constants and inputs that have at most 16 elements, by tensor id. Likewise."""

    def files(self) -> tuple[bytes, bytes]:
        """The model and its inputs; empty where the report does not hold them."""
        try:
            return base64.b64decode(self.model), base64.b64decode(self.inputs)
        except ValueError as error:
            raise InputError("The reduced model inside this report is damaged. Reduce the model again.") from error
