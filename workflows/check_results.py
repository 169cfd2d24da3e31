"""What the checks of one model and of a whole folder have in common."""

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from ..compiler.results import Finding
from ..profiler.generation.results import Generation, PipelineTime
from ..report.document import Run

OF_THE_WHOLE = "-folder"
"""The ids of findings about a whole folder end so. They stand in the run of one of its stages."""

Severity = Literal["error", "warning", "note"]
Result = TypeVar("Result", Run, Generation, PipelineTime)


def check_result(name: str, severity: Severity, text: str, advice: str = "", nodes: list[str] | None = None) -> Finding:
    return Finding(
        f"check-{name}", f"check-{name.partition('-')[0]}", text, advice, severity, nodes or [], source="check"
    )


def on_provider(results: Sequence[Result], spec: str) -> Result | None:
    """The first that was asked for in the same words, or else on the same provider."""

    def provider_id(text: str) -> str:
        return re.split("[:@,]", text)[0].lower()

    alike = [each for each in results if provider_id(each.provider) == provider_id(spec)]
    return next((each for each in alike if each.provider == spec), alike[0] if alike else None)
