"""Saving what the window holds: a model under another name, or code."""

from pathlib import Path

from ..model.compiled import side_files
from ..model.errors import InputError
from ..model.files import write_atomically
from ..model.folders.reader import open_folder
from ..model.folders.results import folder_of
from ..model.folders.writing import FolderChanges, require_whole, write_folder
from ..model.saving import save_model
from ..model.skeleton import open_skeleton
from ..model.units import listed
from .destinations import check_destination


def save_copy(model: Path, output: Path, sources: list[str]) -> Path:
    """Its external data gets a file of its own beside `output`. None of the `sources` may be replaced."""
    if folder := folder_of(model):
        require_whole(opened := open_folder(folder))
        write_folder(opened, FolderChanges(), output)
        return output
    skeleton = open_skeleton(model)
    if skeleton.problems:
        raise InputError(skeleton.problems[0])
    if files := side_files(skeleton.proto):
        raise InputError(f"{model.name} is compiled, and needs {listed(files)} beside it. Copy the files together.")
    check_destination(output, [model, *skeleton.data_files, *sources])
    save_model(skeleton.proto, skeleton.weights_dir, output)
    return output


def save_text(text: str, output: Path, sources: list[str]) -> Path:
    check_destination(output, sources)
    write_atomically(output, text)
    return output
