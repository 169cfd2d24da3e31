"""Typed values as short lines of JSON, so that a huge report is read a little at a time.

Both ends walk the value by its declared type. A line is one character and then JSON:

    o ["a", "b"]   a record; the values of these fields follow
    [ or { or "    a list, a dict or a long text; its parts follow, up to a line `]`
    + [...]        one of those parts
    > "key"        one large item of a dict follows, as a value of its own; of a list, with no key
    v [value]      a whole value
    = digest       the same `v` or `+` line as last time, which is not sent again

What did not change arrives as the very same Python object, so views can tell with `is` what to rebuild.
The store keeps reports in this form too, so it must go on reading what earlier versions wrote.
"""

import dataclasses
import functools
import hashlib
import json
import operator
import types
import typing
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, TypeAdapter

_PART_ITEMS = 500
_PART_BYTES = 200_000


class Piece(NamedTuple):
    digest: str
    """Empty for a value that was put together from other pieces."""
    value: Any
    parts: tuple[Any, ...] = ()


Pieces = dict[str, Piece]
"""What a decoder made of each place in the last value, by path."""


def digests(pieces: Pieces) -> dict[str, str]:
    return {path: piece.digest for path, piece in pieces.items() if piece.digest}


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(ser_json_inf_nan="constants"))


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _is_record(kind: Any) -> bool:
    return _is_model(kind) or (isinstance(kind, type) and dataclasses.is_dataclass(kind))


@functools.cache
def _fields(record: Any) -> dict[str, Any]:
    names = (
        record.model_fields if _is_model(record) else [each.name for each in dataclasses.fields(record) if each.init]
    )
    hints = typing.get_type_hints(record, include_extras=True)
    return {name: hints[name] for name in names}


def _required(kind: Any) -> Any:
    """`X` for `X | None`."""
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        choices = [choice for choice in typing.get_args(kind) if choice is not types.NoneType]
        if len(choices) == 1:
            return choices[0]
    return kind


class Encoder:
    def __init__(self, known: dict[str, str] | None = None) -> None:
        """`known` is the `digests` of what the decoder starts with."""
        self._sent: dict[str, str] = {}
        self._sending = known or {}

    def lines(self, value: Any, kind: Any) -> Iterator[bytes]:
        self._sent, self._sending = self._sending, {}
        yield from self._value(value, kind, "")

    def _value(self, value: Any, declared: Any, path: str) -> Iterator[bytes]:
        kind = _required(declared)
        container = typing.get_origin(kind)
        if value is not None and _is_record(kind):
            yield b"o" + json.dumps(list(_fields(kind))).encode()
            for name, field_kind in _fields(kind).items():
                yield from self._value(getattr(value, name), field_kind, f"{path}/{name}")
        elif value and container in (list, dict):
            yield b"[" if container is list else b"{"
            yield from self._parts(value, kind, path)
            yield b"]"
        elif kind is str and value and len(value) > _PART_BYTES:
            yield b'"'
            for index, start in enumerate(range(0, len(value), _PART_BYTES)):
                yield self._piece(b"+", _adapter(str).dump_json(value[start : start + _PART_BYTES]), f"{path}/{index}")
            yield b"]"
        else:
            yield self._piece(b"v", _adapter(list[declared]).dump_json([value]), path)

    def _parts(self, value: Any, kind: Any, path: str) -> Iterator[bytes]:
        is_list = typing.get_origin(kind) is list
        item_kind = typing.get_args(kind)[-1]
        items = value if is_list else list(value.items())
        start = index = 0
        most = 1 if _is_model(item_kind) else _PART_ITEMS
        while start < len(items):
            part = items[start : start + most]
            text = None if _is_model(item_kind) else _adapter(kind).dump_json(part if is_list else dict(part))
            if text is not None and len(text) > _PART_BYTES and len(part) > 1:
                most = max(1, len(part) * _PART_BYTES // (2 * len(text)))
                continue
            if text is None or len(text) > _PART_BYTES:
                key, item = ("", part[0]) if is_list else (json.dumps(part[0][0]), part[0][1])
                yield b">" + key.encode()
                yield from self._value(item, item_kind, f"{path}/{index}{key}")
            else:
                yield self._piece(b"+", text, f"{path}/{index}")
            start, index = start + len(part), index + 1

    def _piece(self, mark: bytes, text: bytes, path: str) -> bytes:
        digest = self._sending[path] = _digest(mark + text)
        return b"=" + digest.encode() if self._sent.get(path) == digest else mark + text


def _digest(line: bytes) -> str:
    return hashlib.blake2b(line, digest_size=12).hexdigest()


class Decoder:
    def __init__(self, known: Pieces | None = None) -> None:
        self.pieces = known or {}
        self._arriving: Pieces = {}

    def start(self, kind: Any) -> Generator[None, bytes, Any]:
        """A coroutine to `send` lines to, which returns the value after the last one."""
        reader = self._read(kind)
        next(reader)
        return reader

    def decode(self, lines: Iterable[bytes], kind: Any) -> Any:
        reader = self.start(kind)
        for line in lines:
            try:
                reader.send(line)
            except StopIteration as done:
                return done.value
        raise EOFError

    def _read(self, kind: Any) -> Generator[None, bytes, Any]:
        self._arriving = {}
        value = yield from self._value((yield), kind, "")
        self.pieces = self._arriving
        return value

    def _value(self, line: bytes, declared: Any, path: str) -> Generator[None, bytes, Any]:
        kind, mark = _required(declared), line[:1]
        if mark not in (b"o", b"[", b"{", b'"'):
            return self._piece(line, list[declared], path)[0]
        parts: list[Any] = []
        names: list[str] = json.loads(line[1:]) if mark == b"o" else []
        if mark == b"o":
            for name in names:
                if name in _fields(kind):
                    parts.append((yield from self._value((yield), _fields(kind)[name], f"{path}/{name}")))
                else:
                    yield from _skip((yield))
            names = [name for name in names if name in _fields(kind)]
        else:
            while (line := (yield)) != b"]":
                part_path = f"{path}/{len(parts)}"
                if line.startswith(b">"):
                    key = line[1:].decode()
                    item = yield from self._value((yield), typing.get_args(kind)[-1], part_path + key)
                    parts.append(self._joined(f"{part_path}{key}>", [item], functools.partial(_lone_item, key)))
                else:
                    parts.append(self._piece(line, kind, part_path))
        return self._joined(path, parts, functools.partial(_assemble, mark, kind, names))

    def _piece(self, line: bytes, kind: Any, path: str) -> Any:
        if line.startswith(b"="):
            piece = self.pieces[path]
        else:
            piece = Piece(_digest(line), _adapter(kind).validate_json(line[1:]))
        self._arriving[path] = piece
        return piece.value

    def _joined(self, path: str, parts: list[Any], assemble: typing.Callable[[list[Any]], Any]) -> Any:
        piece = self.pieces.get(path)
        if not piece or len(piece.parts) != len(parts) or not parts or not all(map(operator.is_, piece.parts, parts)):
            piece = Piece("", assemble(parts), tuple(parts))
        self._arriving[path] = piece
        return piece.value


def _skip(line: bytes) -> Generator[None, bytes, None]:
    """A field that a later version wrote to the store."""
    if line.startswith(b"o"):
        for _ in json.loads(line[1:]):
            yield from _skip((yield))
    elif line[:1] in (b"[", b"{", b'"'):
        while (line := (yield)) != b"]":
            if line.startswith(b">"):
                yield from _skip((yield))


def _lone_item(key: str, items: list[Any]) -> Any:
    return {json.loads(key): items[0]} if key else items


def _assemble(mark: bytes, kind: Any, names: list[str], parts: list[Any]) -> Any:
    if mark == b'"':
        return "".join(parts)
    if mark == b"[":
        return functools.reduce(operator.iadd, parts, [])
    if mark == b"{":
        return functools.reduce(operator.ior, parts, {})
    fields = dict(zip(names, parts, strict=True))
    return kind.model_construct(**fields) if _is_model(kind) else kind(**fields)
