"""What becomes of files that are dropped or chosen: any number, of any kind."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...model.folders.results import GENAI_CONFIG, PIPELINE_INDEX, folder_of
from ...model.units import listed
from ...widgets.parts import Command

if TYPE_CHECKING:
    from .main_window import MainWindow

INPUT_SUFFIXES = (".npz", ".npy", ".pb", ".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
LIBRARY_SUFFIXES = (".dll", ".so", ".dylib")
_PART_FILE = re.compile(r"(?i)(en|de)coder_(with_past_)?model")
_WEIGHTS_FILE = re.compile(r"(?i).*([._]data(_\d+)?|\.bin|\.weights)")


def open_files(window: "MainWindow", paths: list[Path]) -> None:
    """Each model gets a tab. The first is shown, with input files as its inputs. Libraries are offered."""
    if not paths or any(opener(paths) for opener in window.hooks.openers):
        return
    state = window.state
    paths = list(dict.fromkeys(map(_meant_by, paths)))
    inputs = [path for path in paths if _is_input(path)]
    libraries = [path for path in paths if path.suffix.lower() in LIBRARY_SUFFIXES]
    others = [path for path in paths if path not in inputs and path not in libraries]
    documents = [path for path in others if path.suffix.lower() == ".onnx" or is_model_folder(path)]
    documents = documents or [path for path in others if not _WEIGHTS_FILE.fullmatch(path.name)] or others[:1]
    if documents:
        first, *_ = [window.controller.add_tab(path) for path in documents]
        version = first.newest_of(first.path) or first.current_version
        chosen = replace(version.request, trust_config=version.request.trust_config and version.is_source_unchanged)
        window.controller.open(documents[0], replace(chosen, inputs=list(map(str, inputs))) if inputs else None)
    elif not state.has_model:
        window.notify(f"Open a model first, or drop it together with `{paths[0].name}`.", "warning")
        return
    elif inputs:
        window.controller.change_request(inputs=list(map(str, inputs)))
    if libraries:
        _offer_libraries(window, libraries)


def _is_input(path: Path) -> bool:
    if path.suffix.lower() == ".pb":
        # Old exporters named whole models .pb; ONNX's test data is input_0.pb and so on.
        return path.name.lower().startswith("input")
    return path.suffix.lower() in INPUT_SUFFIXES or path.name.startswith("test_data_set")


def models_in(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if name.lower().endswith(".onnx")]
    except (OSError, ValueError):
        return []


def is_model_folder(path: Path) -> bool:
    """Or the config of one. A `config.json` says so only beside files that are named as Optimum names them."""
    if not (folder := folder_of(path)):
        return False
    if any(os.path.lexists(folder / name) for name in (GENAI_CONFIG, PIPELINE_INDEX)):
        return True
    models = models_in(folder) or models_in(folder / "onnx")
    is_named = any(_PART_FILE.match(each.name) or each.name.lower().startswith("model") for each in models)
    return is_named and os.path.lexists(folder / "config.json")


def whole_of(file: Path) -> Path | None:
    """The folder of a language model or a pipeline that `file` is a part of."""
    folder = file.parent
    if os.path.isfile(folder.parent / PIPELINE_INDEX):
        return folder.parent
    if os.path.isfile(folder / GENAI_CONFIG):
        return folder
    folder = folder.parent if folder.name.lower() == "onnx" else folder
    is_part = _PART_FILE.match(file.name) or os.path.isfile(folder / "generation_config.json")
    return folder if is_part and is_model_folder(folder) else None


def stem_of(path: Path) -> str:
    """What follows a dot in a folder's name, as in `llama-3.2`, is no suffix."""
    return path.name if os.path.isdir(path) else path.stem


def _meant_by(path: Path) -> Path:
    """A config stands for its folder, and a plain folder that holds just one model for that."""
    if is_model_folder(path):
        return folder_of(path) or path
    return models[0] if len(models := models_in(path)) == 1 else path


def _offer_libraries(window: "MainWindow", libraries: list[Path]) -> None:
    def load() -> None:
        window.notices.dismiss("libraries")
        window.controller.change_request(custom_op_libraries=libraries)

    names = listed([f"`{path.name}`" for path in libraries])
    text = f"Load custom operators from {names}? A library runs its own code, so load only one that you trust."
    window.notify(text, "warning", [Command("Load", load)], key="libraries")
