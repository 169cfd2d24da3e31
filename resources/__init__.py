"""Icons, themes, templates, rule tables and sample models."""

from pathlib import Path


def resource(*parts: str) -> Path:
    return Path(__file__).parent.joinpath(*parts)
