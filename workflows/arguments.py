"""What a script passes to the API, as the exact types that workflows take, or else `InputError`."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ..model.errors import InputError
from ..model.inputs.recipe import ImageRecipe
from ..runtime.results import SessionSettings
from .request import Request

T = TypeVar("T")


def checked(name: str, value: object, kind: type[T]) -> T:
    """`name` is what the caller knows the value as."""
    try:
        return TypeAdapter(kind).validate_python(_plain(value))
    except ValidationError as error:
        first = error.errors()[0]
        place, problem = ".".join(map(str, (name, *first["loc"]))), first["msg"].removeprefix("Input ")
        raise InputError(f"{place} {problem.partition(' for <class')[0]}. It is {first['input']!r:.80}.") from error


def checked_request(request: object) -> Request:
    """A copy, so the caller's own never changes."""
    if not isinstance(request, Request):
        raise InputError(f"The first argument must be a Request, such as Request('model.onnx'), not {request!r:.80}.")
    fields = _given(request)
    fields["settings"] = _settings(fields.get("settings", SessionSettings()))
    fields["images"] = _given(request.images) if isinstance(request.images, ImageRecipe) else request.images
    fields["inputs"] = _input_files(request.inputs)
    fields |= {name: as_list(fields.get(name)) for name in ("providers", "custom_op_libraries")}
    return checked("request", fields, Request).require_valid()


def as_list(value: object) -> object:
    """One name or path stands for a list of one, and not for its letters."""
    if isinstance(value, str | os.PathLike):
        return [value]
    return [] if value is None else value


def _given(holder: Request | SessionSettings | ImageRecipe) -> dict[str, Any]:
    return {name: value for name in holder.__dataclass_fields__ if (value := getattr(holder, name)) is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, Collection) and not isinstance(value, str | bytes | np.ndarray):
        return [_plain(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray) and value.ndim < 2 else value


def _input_files(inputs: object) -> object:
    files = inputs.values() if isinstance(inputs, Mapping) else inputs if isinstance(inputs, list | tuple) else [inputs]
    if any(isinstance(each, np.ndarray) for each in files):
        raise InputError("request.inputs takes files, not arrays. Save them with numpy.savez, and give that path.")
    if isinstance(inputs, Mapping):
        return [f"{name}={checked(f'request.inputs.{name}', path, str)}" for name, path in inputs.items()]
    return as_list(inputs)


def _settings(settings: object) -> object:
    if not isinstance(settings, SessionSettings):
        raise InputError(f"request.settings must be a SessionSettings, not {settings!r:.80}.")
    fields = _plain(_given(settings))
    if isinstance(level := fields.get("level"), str):
        fields["level"] = level.lower()
    if isinstance(options := fields.get("options"), dict):
        fields["options"] = {key: _option_text(value) for key, value in options.items()}
    return fields | {name: as_list(fields.get(name)) for name in ("disabled_passes", "force_cpu")}


def _option_text(value: object) -> object:
    return str(int(value) if isinstance(value, bool) else value) if isinstance(value, int | float) else value
