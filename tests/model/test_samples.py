import json

import numpy as np
import onnx
import pytest
from onnxscope.model.errors import InputError
from onnxscope.model.inputs.loading import load_inputs
from onnxscope.model.inputs.recipe import ImageRecipe
from onnxscope.model.inputs.samples import Samples
from onnxscope.model.reader import read_model
from PIL import Image

HEADER = '<ir_version: 9, opset_import: ["": 17]> g '
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]


def model_in(folder, text):
    onnx.save(onnx.parser.parse_model(HEADER + text), folder / "m.onnx")
    return read_model(folder / "m.onnx")


@pytest.fixture
def masked(tmp_path):
    (tmp_path / "data").mkdir()
    return model_in(tmp_path, "(float[n, 2] x, float[n, 2] mask) => (float[n, 2] y) { y = Mul(x, mask) }")


def test_samples_come_in_every_form_and_size_and_strays_are_none(masked, tmp_path):
    data = tmp_path / "data"
    np.savez(data / "a.npz", x=np.zeros((1, 2)))
    for folder in ("b", "notes", ".cache"):
        (data / folder).mkdir()
    np.save(data / "b" / "x.npy", np.zeros((3, 2)))
    for stray in ("Thumbs.db", ".DS_Store", "README.md", "._a.npz", "b/output_0.pb", "notes/a.txt", ".cache/x.npy"):
        (data / stray).write_text("stray")
    samples, mask = Samples(data, masked), masked.graph.inputs[1]
    assert [(each.name, each.feeds[mask].shape) for each in samples] == [("a.npz", (1, 2)), ("b", (3, 2))]
    assert (samples.generated, [each.name for each in samples[1:]], len(samples)) == ([mask], ["b"], 2)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [({"x": np.zeros((1, 5)), "mask": np.ones((1, 2))}, "1 × 5"), ({"x": np.zeros((1, 2))}, "has mask")],
)
def test_a_sample_is_read_only_in_its_turn_and_a_misfit_is_named(masked, tmp_path, arrays, cause):
    np.savez(tmp_path / "data" / "a.npz", x=np.zeros((1, 2)), mask=np.ones((1, 2)))
    np.savez(tmp_path / "data" / "odd.npz", **arrays)
    samples = iter(Samples(tmp_path / "data", masked))
    assert next(samples).name == "a.npz"
    with pytest.raises(InputError, match=f"odd.npz.*{cause}"):
        next(samples)


def test_a_folder_without_samples_is_refused(masked, tmp_path):
    with pytest.raises(InputError, match="holds no sample"):
        Samples(tmp_path / "data", masked)


@pytest.mark.parametrize(
    ("sides", "config", "flags"),
    [
        ("h, w", {"size": {"shortest_edge": 10}, "crop_size": {"height": 8, "width": 8}}, {}),
        ("8, 8", {"size": 8, "crop_pct": 0.8}, {}),
        ("8, 8", {"size": 99, "image_mean": [9, 9, 9]}, {"resize": (10,), "mean": tuple(MEAN)}),
    ],
)
def test_an_image_is_resized_cropped_and_normalised(tmp_path, sides, config, flags):
    model = model_in(tmp_path, f"(float[1, 3, {sides}] x) => (float[1, 3, {sides}] y) {{ y = Relu(x) }}")
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": MEAN, "image_std": DEVIATION} | config)
    )
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8))
    image.save(tmp_path / "a.png")
    pixels = np.asarray(image.resize((20, 10), Image.Resampling.BILINEAR))[1:9, 6:14]
    expected = ((pixels / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
    (sample,) = Samples(tmp_path, model, recipe=ImageRecipe(**flags))
    alone = load_inputs(model, [str(tmp_path / "a.png")], recipe=ImageRecipe(**flags))
    for feeds in (sample.feeds, alone):
        np.testing.assert_allclose(*feeds.values(), expected, atol=1e-5)
