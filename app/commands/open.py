from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ._options import make_request, with_request_flags

ORDER = 10


class View(StrEnum):
    graph = "graph"
    targets = "targets"
    passes = "passes"
    performance = "performance"
    accuracy = "accuracy"
    improve = "improve"
    folder = "folder"
    timeline = "timeline"
    compare = "compare"


@with_request_flags
def command(
    flags: dict[str, Any],
    file: Annotated[Path | None, Argument(metavar="[MODEL|REPORT]", help="A model, folder or saved report.")] = None,
    screenshot: Annotated[Path | None, Option(metavar="F.png", help="Save the window once idle, then exit.")] = None,
    view: Annotated[View | None, Option(help="The view to show. By default graph, or targets with -p all.")] = None,
    timings: Annotated[bool, Option("--timings", help="Print the seconds to each first paint, then exit.")] = False,
) -> None:
    """Open the window. The word `open` can be left out."""
    from ...runtime.target_sets import stands_for_many, with_all_spelt_out
    from ..window.launch import launch

    request = make_request(file or Path(), **flags)
    if wants_all := any(map(stands_for_many, request.providers)):
        from ...runtime.availability import list_providers

        request.providers = with_all_spelt_out(request.providers, list_providers())
    view = view or (View.targets if wants_all else View.graph)
    raise Exit(launch(file, request, screenshot, view.value, timings))
