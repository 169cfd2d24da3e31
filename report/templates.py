"""The templates in resources/templates."""

from typing import TYPE_CHECKING

from ..resources import resource

if TYPE_CHECKING:
    from jinja2 import Environment


def environment(escaping: bool) -> "Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource("templates")),
        autoescape=escaping,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
