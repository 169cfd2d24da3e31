"""Dimension names that are arithmetic on other dimensions, such as 'past + new'."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

_LONGEST = 200
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "floor": math.floor, "ceil": math.ceil, "ceiling": math.ceil, "min": min, "max": max,
}  # fmt: skip
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.USub, ast.Call, ast.Name, ast.Load, ast.Constant, *_OPERATORS)


class Expression:
    """Parsed and walked, never executed: the text comes from the model."""

    def __init__(self, tree: ast.expr) -> None:
        self._tree = tree
        names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        self.names = [name for name in dict.fromkeys(names) if name.lower() not in _FUNCTIONS]

    def size(self, sizes: Mapping[str, int]) -> int | None:
        try:
            size = math.floor(_evaluate(self._tree, sizes))
        except (LookupError, ArithmeticError, TypeError, ValueError):
            return None
        return size if 0 <= size < 2**63 else None


def parse_expression(name: str, plain_names: set[str]) -> Expression | None:
    """None for an ordinary name. 'batch-size' is one, unless `batch` and `size` are dimensions themselves."""
    if name.isidentifier() or len(name) > _LONGEST:
        return None
    try:
        tree = ast.parse(name.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if not all(isinstance(node, _SYNTAX) for node in ast.walk(tree)):
        return None
    expression = Expression(tree)
    is_arithmetic = "+" in name or "*" in name or plain_names.issuperset(expression.names)
    works = expression.size(dict.fromkeys(expression.names, 4096)) is not None
    return expression if is_arithmetic and works else None


def _evaluate(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name(id=name):
            return sizes[name]
        case ast.UnaryOp(operand=operand):
            return -_evaluate(operand, sizes)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_evaluate(left, sizes), _evaluate(right, sizes))
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _FUNCTIONS[name.lower()](*(_evaluate(argument, sizes) for argument in arguments))
    raise ValueError
