"""The time of one image, added up from those of a diffusion pipeline's parts."""

from collections.abc import Mapping

from ...model.folders.results import Folder, Part
from .results import PartTime, PipelineTime


def add_up(folder: Folder, provider: str, times: Mapping[str, float], steps: int, is_guided: bool) -> PipelineTime:
    """`times` has the milliseconds of one run of each part that was timed.

    Where each step `is_guided`, the text is encoded twice: as the prompt, and as the negative one.
    """
    once = {"text-encoder": 1 + is_guided, "image-encoder": 0}
    calls = {part.name: steps if _is_per_step(part) else once.get(part.role, 1) for part in folder.parts}
    parts = [PartTime(x.name, times[x.name], calls[x.name], _is_per_step(x)) for x in folder.parts if x.name in times]
    pipeline = PipelineTime(provider, steps, parts, sum(part.median_ms * part.calls for part in parts))
    pipeline.untimed = [name for name, count in calls.items() if count and name not in times]
    return pipeline


def _is_per_step(part: Part) -> bool:
    return part.role == "denoiser" or "controlnet" in part.name.lower()
