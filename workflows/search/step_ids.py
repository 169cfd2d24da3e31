"""The ids that steps can have, so that a misspelt one is not silently skipped."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import onnx

from ...compiler.passes.catalogue import SWITCHABLE
from ...compiler.placement.signatures import ort_signatures
from ...compiler.rewrites.rewrite import all_rewrites
from ...model.errors import InputError
from ...runtime.providers import known_providers
from ...runtime.providers.base import IO_BINDING, THREADS
from ..folders import config_steps


def require_known_steps(ids: Sequence[str], *further: str) -> None:
    """An id is a kind, or KIND:WHICH. One of another provider passes, so that a command line can serve several."""
    kinds = _kinds() | dict.fromkeys(further, frozenset[str]()) if ids else {}
    for step in ids:
        kind, colon, which = step.partition(":")
        if kind not in kinds:
            close = [f"option:{kind}"] if kind in kinds["option"] else get_close_matches(kind, kinds, 1, 0.8)
            raise _no_such_step(step, close, sorted(kinds))
        if not colon or which in kinds[kind]:
            continue
        close = [f"{kind}:{each}" for each in get_close_matches(which, kinds[kind], 1, 0.7)]
        if kind != "disable" or get_close_matches(which, kinds[kind], 1, 0.9):  # A newer runtime has further passes.
            few = sorted(f"{kind}:{each}" for each in kinds[kind]) if len(kinds[kind]) < 50 else []
            raise _no_such_step(step, close or [kind] * (not few), few)


def _no_such_step(step: str, close: list[str], choices: list[str]) -> InputError:
    hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(choices)}."
    return InputError(f"There is no step called {step}. {hint}")


def _kinds() -> dict[str, frozenset[str]]:
    """What may follow the colon, by what stands before it."""
    operators = frozenset({*(each.name for each in onnx.defs.get_all_schemas()), *(op for _, op in ort_signatures())})
    rewrites = {name: frozenset[str]() if each.is_global else operators for name, each in all_rewrites().items()}
    return rewrites | {
        "config": frozenset(each.removeprefix("config:") for each in config_steps.STEPS),
        "disable": frozenset(SWITCHABLE),
        "keep-on-cpu": operators,
        "level": frozenset({"basic"}),
        "option": frozenset(each.partition("=")[0] for each in _options() if each),
    }


def _options() -> Iterator[str]:
    yield from (IO_BINDING, THREADS)
    for provider in (each.configured({}) for each in known_providers().values()):
        yield from (provider.graph_capture, *provider.detours, *(each.setting for each in provider.speed_options))
