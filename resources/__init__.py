"""Icons, themes, templates, rule tables and sample models."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def resource(*parts: str) -> Path:
    return Path(__file__).parent.joinpath(*parts)


def templates(**filters: Callable[[Any], Any]) -> "Environment":
    """Only a web page's template escapes by itself."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource("templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment
