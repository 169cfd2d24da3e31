"""A diffusion pipeline: `model_index.json`, and a folder for each part."""

import os
from pathlib import Path

from ..configs import config_beside
from .layout import Layout, config_or_problem, models_in
from .results import PIPELINE_INDEX, Folder, Part, Role

# In the order in which they run.
_ROLES: dict[str, Role] = {
    "text_encoder": "text-encoder", "text_encoder_2": "text-encoder", "text_encoder_3": "text-encoder",
    "vae_encoder": "image-encoder", "controlnet": "model", "unet": "denoiser", "transformer": "denoiser",
    "vae_decoder": "image-decoder",
}  # fmt: skip
_USUAL_FILE = "model.onnx"


def read_layout(path: Path, is_trusted: bool) -> Layout | None:
    found = {each.name: files for each in sorted(path.iterdir()) if _is_open(each) and (files := models_in(each))}
    has_index = os.path.lexists(path / PIPELINE_INDEX)
    if not found or not (has_index or any(_ROLES.get(name) == "denoiser" for name in found)):
        return None
    folder = Folder(path.name, "diffusion")
    index = config_or_problem(path / PIPELINE_INDEX, folder)
    # An entry is a library and a class, both null for a part that the pipeline does without.
    listed = {name for name, entry in index.content.items() if isinstance(entry, list) and any(entry)}
    listed |= {"vae_decoder"} if "vae" in listed else set()
    for name in dict.fromkeys([*(name for name in _ROLES if name in listed or name in found), *found]):
        files = [each.name for each in found.get(name, ())]
        file = _USUAL_FILE if _USUAL_FILE in files or not files else files[0]
        folder.parts.append(Part(name, _ROLES.get(name, "model"), f"{name}/{file}"))
    folder.model_type = index.text("_class_name")
    denoiser = next((part for part in folder.parts if part.role == "denoiser"), folder.parts[0])
    return Layout(folder, config_beside(path / denoiser.file, "config.json"))


def _is_open(path: Path) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK)
