"""Writing a changed folder beside its original. It appears whole or not at all."""

import io
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnx import ModelProto

from ..errors import InputError
from ..files import file_stamp, is_same_file, reading, write_atomically
from ..reader import file_sha256
from ..saving import save_model
from ..units import listed
from .reader import OpenFolder
from .results import GENAI_CONFIG

RECORD = ".onnxscope-written.json"
"""Lists what was written, so that a later output replaces only a folder in which nothing is the user's own."""
_CONTENTS = "contents.json"
_BESIDE_THE_MODELS = (".json", ".txt", ".jinja", ".model")


@dataclass
class FolderChanges:
    models: dict[str, ModelProto] = field(default_factory=dict)
    """By part. Their weights are references to the original's."""
    config: dict[str, Any] | None = None
    """The whole of a genai config, if it has changed."""

    def __bool__(self) -> bool:
        return bool(self.models or self.config)


def require_whole(opened: OpenFolder) -> None:
    """A copy of a folder that is damaged, or that reaches outside itself, would not work either."""
    info = opened.info
    inside = (f"{name}: {each}" for name, model in opened.models.items() for each in model.info.problems)
    if problem := next(iter(info.problems), "") or next(inside, ""):
        raise InputError(f"{info.name} cannot be changed until it is whole. {problem}".replace("`", ""))
    for _, file in _model_files(opened):
        if opened.path not in file.parents:
            raise InputError(f"{info.name} cannot be copied: {file.name} lies outside it. Move that into the folder.")


def _model_files(opened: OpenFolder) -> Iterator[tuple[Path, Path]]:
    """Each model with itself and with each file of its weights, by the name of the folder's link where it has one."""
    links = {(each.parent, os.path.realpath(each)): each for each in opened.files}
    for model in opened.models.values():
        for file in model.stamps:
            yield model.path, links.get((model.path.parent, str(file)), Path(os.path.abspath(file)))


def check_folder_destination(opened: OpenFolder, output: Path) -> None:
    target, source = Path(os.path.realpath(output)), Path(os.path.realpath(opened.path))
    if any(is_same_file(each, source) for each in (target, *target.parents)) or target in source.parents:
        raise InputError(f"Writing {output} would change the original {opened.info.name}. Name a folder beside it.")
    if output.suffix.lower() in (".onnx", ".json", ".html", ".md", ".zip") or (target.exists() and not target.is_dir()):
        raise InputError(f"The result is a folder, and {output.name} is the name of a file. Name a new folder.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder around it does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: the folder around it is read-only.")
    if target.is_dir() and (own := _not_ours(target)):
        raise InputError(
            f"{output} was not replaced: it holds {listed(own, 3)}, which onnxscope did not write or which changed "
            "since. Name a new folder."
        )
    used = (Path(os.path.realpath(file)) for file in _files_to_copy(opened, FolderChanges()))
    if linked := next((file for file in used if target in file.parents), None):
        raise InputError(f"{output} was not replaced: the original links to its {linked.name}. Name a new folder.")


def _stamps(folder: Path) -> dict[str, Any]:
    files = (each for each in folder.rglob("*") if (each.is_symlink() or not each.is_dir()) and each != folder / RECORD)
    return {each.relative_to(folder).as_posix(): list(file_stamp(each) or ()) for each in sorted(files)}


def _not_ours(folder: Path) -> list[str]:
    written = {}
    with suppress(OSError, ValueError, TypeError):
        written = dict(json.loads((folder / RECORD).read_bytes()))
    with reading(folder):
        return [name for name, stamp in _stamps(folder).items() if written.get(name) != stamp]


def write_folder(opened: OpenFolder, changes: FolderChanges, output: Path) -> None:
    """All that did not change is copied, but for the models that the folder does not use."""
    check_folder_destination(opened, output)
    for model in opened.models.values():
        model.require_unchanged()
    target = Path(os.path.realpath(output))
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        partial.mkdir()
        _fill(partial, opened, changes)
        write_atomically(partial / RECORD, json.dumps(_stamps(partial), indent=1))
        check_folder_destination(opened, output)
        _swap(partial, target)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _fill(folder: Path, opened: OpenFolder, changes: FolderChanges) -> None:
    for file in _files_to_copy(opened, changes):
        copy = folder / (file.relative_to(opened.path) if opened.path in file.parents else file.name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    for name, proto in changes.models.items():
        model = opened.models[name]
        copy = folder / model.path.relative_to(opened.path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        save_model(proto, model.weights_dir, copy)
    if changes.config:
        write_atomically(folder / GENAI_CONFIG, json.dumps(changes.config, indent=4, ensure_ascii=False) + "\n")


def _files_to_copy(opened: OpenFolder, changes: FolderChanges) -> Iterator[Path]:
    """A link is copied as the file behind it, since a download cache keeps that elsewhere."""
    changed = {opened.models[name].path for name in changes.models}
    stamped = [(model in changed, file) for model, file in _model_files(opened)]
    needed = [file for is_changed, file in stamped if not is_changed]
    # A config can name a file of weights itself.
    said = json.dumps(opened.layout.config.content, ensure_ascii=False)
    replaced = {file for is_changed, file in stamped if is_changed and (file in changed or f'{file.name}"' not in said)}
    yield from dict.fromkeys([*(each for each in opened.files if each not in replaced), *needed])
    if opened.info.kind == "optimum" and opened.layout.config.content and not (opened.path / "config.json").exists():
        above = (each for each in sorted(opened.path.parent.iterdir()) if each.suffix in _BESIDE_THE_MODELS)
        yield from (each for each in above if each.is_file() and not (opened.path / each.name).exists())


def _swap(new: Path, target: Path) -> None:
    """No system replaces a folder that has files in one step, so the earlier one is kept until the new one stands."""
    earlier = new.with_suffix(".old")
    try:
        if target.exists():
            target.rename(earlier)
        new.rename(target)
    finally:
        if earlier.exists() and not target.exists():
            earlier.rename(target)
        elif not new.exists():
            shutil.rmtree(earlier, ignore_errors=True)


def _digests(opened: OpenFolder) -> dict[str, str]:
    config = {GENAI_CONFIG: file_sha256(opened.path / GENAI_CONFIG)} if opened.info.kind == "genai" else {}
    return config | {name: model.info.sha256 or file_sha256(model.path) for name, model in opened.models.items()}


def write_draft(opened: OpenFolder, changes: FolderChanges, draft: Path) -> None:
    """One small file, from which `read_draft` gives the changes back."""
    contents = {"digests": _digests(opened), "parts": list(changes.models), "config": changes.config}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(_CONTENTS, json.dumps(contents))
        for index, proto in enumerate(changes.models.values()):
            archive.writestr(str(index), proto.SerializeToString())
    write_atomically(draft, packed.getvalue())


def read_draft(opened: OpenFolder, draft: Path) -> FolderChanges:
    with reading(draft), zipfile.ZipFile(draft) as archive:
        contents = json.loads(archive.read(_CONTENTS))
        models = {name: ModelProto.FromString(archive.read(str(at))) for at, name in enumerate(contents["parts"])}
    if contents["digests"] != _digests(opened):
        raise InputError(f"{opened.info.name} has changed since it was fixed. Run the fix again.")
    return FolderChanges(models, contents["config"])
