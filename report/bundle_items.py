"""What the user is shown of a bundle before saving it."""

from dataclasses import dataclass

PRIVACY = (
    "It has the model's structure and node names, but none of your weights, input data, user name or absolute paths."
)


@dataclass
class BundleItem:
    name: str
    about: str
    size: int
    preview: str
    """The start of a text file; empty for others."""
