"""What checking outputs yields, as plain data that reports hold."""

from dataclasses import dataclass


@dataclass(slots=True)
class Accuracy:
    verdict: str
    first_divergent_node: str | None = None
