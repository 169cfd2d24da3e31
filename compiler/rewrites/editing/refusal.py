"""How a rewrite says no."""


class Refusal(Exception):
    """The rewrite does not apply, or would be wrong here. The message is a clause that says why."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)
