"""ONNX Runtime ignores, without a word, a request to switch off a pass that it cannot or does not know."""

import difflib
from collections.abc import Iterator, Sequence

from ...runtime.results import SessionSettings
from ..results import Finding
from .catalogue import SWITCHABLE, describe_pass
from .results import PassStep


def ignored_switches(settings: SessionSettings, steps: Sequence[PassStep]) -> Iterator[Finding]:
    fired = {name for step in steps for name in (step.name, *step.merged_with)}
    for number, name in enumerate(dict.fromkeys(settings.disabled_passes)):
        if name in fired or not describe_pass(name).can_disable:
            text, advice = f"ONNX Runtime does not let `{name}` be switched off.", ""
        elif name not in SWITCHABLE:
            close = difflib.get_close_matches(name, SWITCHABLE, 1)
            text = f"`{name}` is not a pass that onnxscope knows, and ONNX Runtime ignores names that it does not."
            advice = f"The nearest name is {close[0]}." if close else ""
        else:
            continue
        yield Finding(f"passes-ignored-{number}", "ignored-setting", text, advice)
