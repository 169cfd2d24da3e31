"""What goes over a link: a line of JSON, then as many bytes as it says. Both ends use this."""

from __future__ import annotations

import json
import zlib
from typing import IO, Any

CHUNK_BYTES = 512 * 1024
PULSE_S = 5.0
"""Each end says this often that it is still there."""
SILENCE_S = 60.0
"""After this long without a frame, the other end is taken to have gone."""

_LONGEST_LINE = 16 * 2**20
_MARK = b"\x1eonnxscope"


class GarbledError(Exception):
    """Something else wrote into the middle of a frame."""


def frame(fields: dict[str, Any], content: bytes = b"") -> bytes:
    head = {**fields, "size": len(content), "crc": zlib.crc32(content)}
    return _MARK + json.dumps(head).encode("ascii") + b"\n" + content


def read_frame(stream: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Raises `EOFError` when the stream ends. A program that the login shell started may print between frames."""
    try:
        line = b""
        while _MARK not in line:
            if not (line := stream.readline(_LONGEST_LINE)):
                raise EOFError
        if not line.endswith(b"\n"):
            raise EOFError
        fields = json.loads(line.partition(_MARK)[2])
        content, crc = stream.read(fields["size"]), fields["crc"]
    except OSError as error:
        raise EOFError from error
    except (ValueError, TypeError, KeyError) as error:
        raise GarbledError from error
    if len(content) != fields["size"]:
        raise EOFError
    if zlib.crc32(content) != crc:
        raise GarbledError
    return fields, content
