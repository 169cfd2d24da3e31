"""What the JSON files that Transformers, Diffusers and onnxruntime-genai leave beside a model say of its inputs."""

import json
import logging
import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .dimensions import CACHE_NAME, InputDimensions, Template
from .errors import InputError
from .files import reading
from .inputs.recipe import ImageRecipe
from .sniffing import lfs_advice

if TYPE_CHECKING:  # The window reads configs, and must not load onnx.
    from .reader import Model

_log = logging.getLogger(__name__)

_NAMES = ("config.json", "preprocessor_config.json", "genai_config.json")
_MOST_BYTES = 8 * 2**20
_LARGEST_SIZE = 8192
_BICUBIC = 3
_CROSS_ATTENTION = re.compile(r"(?i)encoder|cross")
_ENCODER_STATES = re.compile(r"(?i)^encoder_(hidden_states?|outputs?)$")
# Their text is always padded to the longest that they take.
_PADDED_TEXT_MODELS = ("clip_text_model", "siglip_text_model")

Sizes = dict[int, int | None]
"""By axis."""


class Config:
    """Anything may stand in the file, so a value of the wrong kind counts as missing."""

    def __init__(self, content: Any) -> None:
        self.content: dict[str, Any] = content if isinstance(content, dict) else {}

    def get(self, key: str) -> Any:
        return self.content.get(key)

    def part(self, key: str) -> "Config":
        return Config(self.get(key))

    def size(self, *keys: str) -> int | None:
        return next(filter(None, (_as_size(self.get(key)) for key in keys)), None)

    def count(self, *keys: str) -> int | None:
        numbers = (value for key in keys if type(value := self.get(key)) in (int, float))
        return next((int(value) for value in numbers if 0 < value < 2**40 and value == int(value)), None)

    def text(self, key: str) -> str:
        return value if isinstance(value := self.get(key), str) else ""

    def numbers(self, key: str, above: float = -math.inf) -> tuple[float, ...]:
        values = value if isinstance(value := self.get(key), list) else [value]
        return tuple(values) if all(type(each) in (int, float) and above < each < 1e9 for each in values) else ()

    def sides(self, key: str) -> tuple[int, int] | None:
        match self.get(key):
            case {"height": height, "width": width} | [height, width]:
                pass
            case side:
                height = width = side
        height, width = _as_size(height), _as_size(width)
        return (height, width) if height and width else None


def _as_size(value: Any) -> int | None:
    return value if type(value) is int and 0 < value <= _LARGEST_SIZE else None


def parse_config(path: Path) -> Config:
    """Raises `InputError` for one that cannot be used."""
    if not os.path.isfile(path):
        raise InputError(f"{path.name} is missing.")
    with reading(path):
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path.name} is too large to be a config.")
        data = path.read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path.name} is {lfs_advice(data) or f'damaged: it is not JSON{place}.'}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} is damaged: it holds no settings.")
    return Config(content)


def _read(*places: Path) -> Config:
    """The first of these files that there is."""
    try:
        return next(map(parse_config, filter(os.path.isfile, places)), Config(None))
    except InputError as error:
        _log.warning("Nothing is taken from a config: %s", error)
        return Config(None)


def _places(model: Path, name: str) -> list[Path]:
    # Not resolved: in the Hugging Face cache the model is a link, and its configs lie beside the link.
    folder = model.absolute().parent
    return [folder / name, *[folder.parent / name] * (folder.name.lower() == "onnx")]


def config_beside(model: Path, name: str) -> Config:
    return _read(*_places(model, name))


def config_files(model: Path) -> list[Path]:
    """Those that a copy of the model needs beside it to be given the same sizes."""
    found = (next(filter(Path.is_file, _places(model, name)), None) for name in _NAMES)
    return [path for path in found if path and path.stat().st_size <= _MOST_BYTES]


def configured_recipe(path: Path) -> ImageRecipe:
    """How the `preprocessor_config.json` beside the model at `path` prepares an image."""
    config = config_beside(path, "preprocessor_config.json")
    is_off = {step: config.get(f"do_{step}") is False for step in ("resize", "center_crop", "rescale", "normalize")}
    crop = () if is_off["center_crop"] else config.sides("crop_size") or ()
    shorter = config.part("size").size("shortest_edge")
    if side := shorter or config.size("size"):
        # ConvNeXt's and ResNet's processor states the share that it keeps, and from 384 pixels up keeps all.
        if share := config.numbers("crop_pct", above=0.1):
            shorter, crop = (int(side / share[0]) if side < 384 else None), (side, side)
        elif crop:
            shorter = side
    resize = (shorter,) if shorter else config.sides("size") or crop
    factor = (*config.numbers("rescale_factor", above=0), 1 / 255)[0]
    return ImageRecipe(
        () if is_off["normalize"] else config.numbers("image_mean"),
        () if is_off["normalize"] else config.numbers("image_std", above=0),
        () if is_off["resize"] else resize,
        crop,
        255 if is_off["rescale"] else 255 * factor,
        config.get("resample") == _BICUBIC,
    )


def configured_sizes(model: "Model", dimensions: InputDimensions) -> dict[str, int]:
    """For those free dimensions that the model's step in its folder, or else a config file, gives a size."""
    configs, found, graph = _Configs(model.path), {}, model.graph
    for tensor_id, template in dimensions.templates.items():
        for axis, size in model.step.sizes.get(graph.tensors[tensor_id].name, {}).items():
            if -len(template) <= axis < len(template) and isinstance(name := template[axis], str):
                found.setdefault(name, size)
    for tensor_id, template in dimensions.templates.items():
        for axis, size in configs.for_input(graph.tensors[tensor_id].name, template).items():
            if size and isinstance(name := template[axis], str) and name not in dimensions.caches:
                found.setdefault(name, size)
    return {name: found[name] for name in dimensions.names if name in found}


class _Configs:
    def __init__(self, path: Path) -> None:
        folder = path.absolute().parent
        self._model, self._preprocessor, genai = (config_beside(path, name) for name in _NAMES)
        self._decoder = genai.part("model").part("decoder")
        self._is_diffuser = self._model.get("_diffusers_version") is not None
        self._text_encoder = _read(*[folder.parent / "text_encoder" / "config.json"] * self._is_diffuser)

    def for_input(self, name: str, template: Template) -> Sizes:
        rank, model, preprocessor = len(template), self._model, self._preprocessor
        if rank == 4 and CACHE_NAME.search(name):
            steps = self._encoder_length() if _CROSS_ATTENTION.search(name) else None
            return self._heads() | {2: steps}
        if rank == 4 and self._is_diffuser:
            return self._diffuser_image(name)
        if rank >= 4 and (name == "pixel_values" or template[-3] == 3):
            return {-3: model.size("num_channels") or model.part("vision_config").size("num_channels")} | self._image(
                -2
            )
        if rank == 4 and template[-1] == 3:
            return self._image(1)
        if rank == 3 and _ENCODER_STATES.search(name):
            return {1: self._encoder_length(), 2: model.size("cross_attention_dim", "d_model")}
        if rank == 3 and name in ("input_features", "audio_features") and (frames := self._audio_frames()):
            return {1: preprocessor.size("feature_size") or model.size("num_mel_bins"), 2: frames}
        if rank == 3 and name == "input_values" and (bins := preprocessor.size("num_mel_bins")):
            return {1: preprocessor.size("max_length"), 2: bins}
        return {1: _padded_length(model)} if rank == 2 and name == "input_ids" else {}

    def _heads(self) -> Sizes:
        for config in (self._decoder, self._model.part("text_config"), self._model):
            heads = config.size("num_attention_heads", "decoder_attention_heads", "n_head", "num_heads")
            width = config.size("hidden_size", "d_model", "n_embd")
            if size := config.size("head_size", "head_dim", "d_kv") or (heads and width and width // heads):
                return {1: config.size("num_key_value_heads") or heads, 3: size}
        return {}

    def _audio_frames(self) -> int | None:
        """Only where the sound is always padded to one length. Whisper's encoder halves it."""
        states = self._model.size("max_source_positions") if self._model.get("model_type") == "whisper" else None
        return self._preprocessor.size("nb_max_frames") or (states and 2 * states)

    def _encoder_length(self) -> int | None:
        """In other encoders `max_source_positions` is only a limit."""
        if self._audio_frames():
            return self._model.size("max_source_positions")
        return _padded_length(self._text_encoder)

    def _image(self, first_axis: int) -> Sizes:
        """The preprocessor's last step decides. `image_size` is that of training, so it counts only without one."""
        preprocessor = self._preprocessor
        steps = [("do_pad", "pad_size"), ("do_center_crop", "crop_size")]
        if not (preprocessor.get("max_size") or preprocessor.get("keep_aspect_ratio")):
            steps.append(("do_resize", "size"))
        sizes = [preprocessor.sides(key) for switch, key in steps if preprocessor.get(switch) is not False]
        if preprocessor.get("size") is None:
            sizes += [config.sides("image_size") for config in (self._model, self._model.part("vision_config"))]
        return dict(enumerate(next(filter(None, sizes), ()), first_axis))

    def _diffuser_image(self, name: str) -> Sizes:
        model = self._model
        sides = model.sides("sample_size") or ()
        if name in ("sample", "hidden_states"):
            return {1: model.size("in_channels")} | dict(enumerate(sides, 2))
        if name == "latent_sample" and isinstance(blocks := model.get("block_out_channels"), list) and blocks:
            # An autoencoder's size is in pixels, and each of its blocks but the last halves that.
            return {1: model.size("latent_channels")} | dict(enumerate((side >> len(blocks) - 1 for side in sides), 2))
        return {}


def _padded_length(config: Config) -> int | None:
    return config.size("max_position_embeddings") if config.get("model_type") in _PADDED_TEXT_MODELS else None
