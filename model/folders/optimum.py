"""A folder that Optimum exported, where the names of the files tell their parts."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..sniffing import lfs_advice
from .layout import Layout, config_or_problem, models_in
from .results import Folder, Part, Phase, Role

_CONFIG, _SUBFOLDER = "config.json", "onnx"
_ENCODER, _MERGED, _FIRST, _LATER, _WHOLE = (
    "encoder_model", "decoder_model_merged", "decoder_model", "decoder_with_past_model", "model",
)  # fmt: skip
# In the order in which they run.
_KNOWN: dict[str, tuple[str, Role, list[Phase]]] = {
    "vision_encoder": ("vision", "encoder", []),
    "audio_encoder": ("speech", "encoder", []),
    "embed_tokens": ("embedding", "embedding", ["prefill", "decode"]),
    _ENCODER: ("encoder", "encoder", []),
    _MERGED: ("decoder", "decoder", ["prefill", "decode"]),
    _FIRST: ("decoder", "decoder", ["prefill"]),
    _LATER: ("decoder_with_past", "decoder", ["decode"]),
    _WHOLE: ("model", "model", []),
}
# What follows the name tells the precision, as in `decoder_model_merged_q4`.
_NAME = re.compile(rf"(?i)({'|'.join(_KNOWN)})((?:[_.-].*)?)")


def role_by_name(stem: str) -> Role:
    return _KNOWN[found[1].lower()][1] if (found := _NAME.fullmatch(stem)) else "model"


def read_layout(path: Path, is_trusted: bool) -> Layout | None:
    files = models_in(path) or (models_in(path / _SUBFOLDER) if (path / _SUBFOLDER).is_dir() else [])
    named = {(found[1].lower(), found[2]): each for each in files if (found := _NAME.fullmatch(each.stem))}
    places = [path / _CONFIG, *[path.absolute().parent / _CONFIG] * (path.name.lower() == _SUBFOLDER)]
    config_path = next(filter(os.path.lexists, places), None)
    if not named or (not config_path and all(kind == _WHOLE for kind, _ in named)):
        return None
    folder = Folder(path.name, "optimum")
    layout = Layout(folder, renames=[("last_hidden_state", "encoder_hidden_states")])
    if config_path:
        layout.config = config_or_problem(config_path, folder)
    chosen = _one_precision(named)
    if _MERGED in chosen:
        chosen = {kind: file for kind, file in chosen.items() if kind not in (_FIRST, _LATER, _WHOLE)}
    wanted = {_FIRST} if _LATER in chosen else set()
    if layout.config.get("is_encoder_decoder") is True and _WHOLE not in chosen:
        wanted |= {_ENCODER} | (set() if chosen.keys() & {_MERGED, _FIRST, _LATER} else {_MERGED})
    for kind, (name, role, phases) in _KNOWN.items():
        if kind in chosen or kind in wanted:
            file = chosen.get(kind) or files[0].with_name(f"{kind}.onnx")
            folder.parts.append(Part(name, role, file.relative_to(path).as_posix(), [*phases]))
    config = layout.config
    folder.model_type = config.text("model_type")
    lengths = ("max_target_positions", "max_position_embeddings", "n_positions")
    inner = (config, config.part("text_config"), config.part("decoder"))
    folder.context_length = next(filter(None, (each.count(*lengths) for each in inner)), None)
    return layout


def _one_precision(named: dict[tuple[str, str], Path]) -> dict[str, Path]:
    """For each part, the file with no suffix, or else with the suffix that most parts have.

    A clone often has only one precision downloaded, and Git LFS pointers for the others.
    """
    counts = Counter(suffix for _, suffix in named)
    worst_first = sorted(named, key=lambda key: (not _is_pointer(named[key]), not key[1], counts[key[1]], key[1]))
    return {kind: named[kind, suffix] for kind, suffix in worst_first}


def _is_pointer(file: Path) -> bool:
    with suppress(OSError):  # Whoever opens it tells the user.
        return 0 < file.stat().st_size < 1024 and bool(lfs_advice(file.read_bytes()))
    return False
