"""Telling a model's structure, which a bug report may show, from its values, which it may not."""

import math

from .graph import Attribute, Node

HIDDEN = "<n>"
"""Stands in a text for a number that may not be shown."""

# Those of GELU, HardSwish and the like, by which a runtime recognises a pattern, and the limits of types.
_WELL_KNOWN = (2**0.5, 0.5**0.5, (2 / math.pi) ** 0.5, 0.044715, 1.702, 1 / 6, math.pi, 127, 128, 255, 256, 65504)
_HOLDERS_OF_DATA = frozenset({"Constant", "EPContext", "ImageScaler", "StringNormalizer", "TfIdfVectorizer"})
_LONGEST_SETTING = 16


def is_round(number: float) -> bool:
    """It has at most two significant digits, or is a well-known constant, so it tells nothing that is the user's."""
    size = abs(number)
    return not math.isfinite(size) or any(
        math.isclose(size, each, rel_tol=1e-6) for each in (float(f"{size:.1e}"), *_WELL_KNOWN)
    )


def holds_data(node: Node, value: Attribute) -> bool:
    """Whether an attribute may be a tree, a vocabulary or the like, and not a setting of the operator."""
    if node.op_type in _HOLDERS_OF_DATA or node.domain == "ai.onnx.ml":
        return not (isinstance(value, int) and node.op_type != "Constant" and is_round(value))
    if node.domain in ("", "ai.onnx") or node.domain.startswith("com.microsoft"):
        return False
    items = value if isinstance(value, list) else [value]
    return not all(
        each.isidentifier() and len(each) <= _LONGEST_SETTING and each is value
        if isinstance(each, str)
        else isinstance(each, int) or is_round(each)
        for each in items
    )
