"""What goes over a link: a line of JSON, then as many bytes as it says. Both ends use this."""

from __future__ import annotations

import json
from typing import IO, Any

CHUNK_BYTES = 512 * 1024
PULSE_S = 5.0
"""Each end says this often that it is still there."""
SILENCE_S = 60.0
"""After this long without a frame, the other end is taken to have gone."""

_LONGEST_LINE = 16 * 2**20


def frame(fields: dict[str, Any], content: bytes = b"") -> bytes:
    return json.dumps({**fields, "size": len(content)}).encode("ascii") + b"\n" + content


def read_frame(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Raises `EOFError` when the stream ends, or holds something else."""
    try:
        fields = json.loads(stream.readline(_LONGEST_LINE))
        content = stream.read(fields["size"])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise EOFError from error
    if len(content) != fields["size"]:
        raise EOFError
    return fields, content
