"""Statistics, differences, planes and kept blocks of arrays in files."""

import base64
import io

import numpy as np
import pytest
from onnxscope.model.errors import InputError
from onnxscope.profiler.tensors import keeping, planes, statistics
from onnxscope.profiler.tensors.files import ArrayFolder, layer_of, mapped, part_of
from onnxscope.profiler.tensors.planes import blocks, extremes, flat_layouts, image_layouts
from onnxscope.profiler.tensors.results import KeptArray, KeptTensor, TensorValues

W = np.random.default_rng(0).standard_normal(3000, np.float32)


def test_statistics_over_many_chunks_match_numpy(monkeypatch):
    monkeypatch.setattr(statistics, "CHUNK", 256)
    finite = np.append(W, np.float32([0, 0, 7e4])).astype(np.float64)
    found = statistics.statistics_of(np.append(finite, [np.inf, np.nan, -np.inf]).astype(np.float32))
    assert (found.count, found.zeros, found.nans, found.infinities, found.beyond_float16) == (3006, 2, 1, 2, 1)
    assert (found.minimum, found.maximum, sum(found.histogram)) == (finite.min(), 7e4, 3003)
    assert (found.mean, found.deviation) == pytest.approx((finite.mean(), finite.std()))
    assert (found.minimum_at, found.maximum_at, found.first_infinity_at) == (W.argmin(), 3002, 3003)
    assert found.worst_at == 3004


@pytest.mark.parametrize(
    ("expected", "actual", "gaps", "words"),
    [
        ([1.0, np.nan, np.inf, 2], [1.0, np.nan, np.inf, np.nan], [0, 0, 0, np.nan], "1 value is NaN"),
        (np.uint8([3, 200]), np.uint8([5, 0]), [2, -200], "2 of 2 values differ"),
        ([2**62, -(2**62)], [2**62 + 1, -(2**62)], [1, 0], "1 of 2 values differ"),
        ([True, False], [False, False], [-1, 0], "1 of 2 values differ"),
        (["a", "b"], ["a", "cc"], [False, True], "1 of 2 values differ"),
        (2.0, 3.0, 1.0, "50%"),
        (np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((0, 3)), "the same"),
    ],
)
def test_the_difference_is_actual_less_expected(tmp_path, expected, actual, gaps, words):
    arrays = ArrayFolder(tmp_path)
    (part,) = arrays.compared("", *(layer_of("", arrays.write(np.array(each))) for each in (expected, actual)))
    np.testing.assert_array_equal(mapped(part.layers[-1].file), gaps)
    assert words in part.summary


def test_arrays_of_other_shapes_are_shown_apart(tmp_path):
    arrays = ArrayFolder(tmp_path)
    parts = arrays.compared("", *(layer_of("", arrays.write(np.zeros(size))) for size in (2, 3)))
    assert [(part.shape, len(part.layers)) for part in parts] == [((2,), 1), ((3,), 1)]
    assert "its shape is 3, not 2" in parts[0].summary


@pytest.mark.parametrize("shape", [(), (7,), (5, 1), (1, 5, 1, 6, 1), (2, 3, 8, 9), (2, 8, 9, 4), (6, 5, 3, 3)])
def test_a_cell_of_every_layout_is_the_element_that_its_index_names(shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    for layout in (*flat_layouts(shape).values(), *image_layouts(shape).values()):
        for plane in layout.through([size - 1 for size in shape]).channels():
            assert np.shares_memory(plane.of(array), array)
            for cell, value in np.ndenumerate(plane.of(array)):
                assert (array[plane.index_of(*cell)], plane.cell_of(plane.index_of(*cell))) == (value, cell)


def test_images_are_known_by_their_channels():
    assert list(image_layouts((1, 3, 8, 8))) == ["Channels first (NCHW)"]
    assert next(iter(image_layouts((1, 4, 80, 3)))) == "Channels last (NHWC)"
    assert not image_layouts((1, 2, 8, 8))


@pytest.mark.parametrize("band", [37, 400, 10**6])
def test_shrinking_keeps_each_blocks_extremes(tmp_path, monkeypatch, band):
    monkeypatch.setattr(planes, "_BAND", band)
    array = W.reshape(50, 60).copy()
    array[17, 23], array[49, 59], array[30, 40] = -1e6, np.nan, np.inf
    file, (plane,) = ArrayFolder(tmp_path).write(array), flat_layouts(array.shape).values()
    rows, columns = blocks(9, 500, 50, 6), blocks(-3, 60, 60, 9)
    for found, pick in zip(extremes(file, plane, rows, columns), (np.min, np.max), strict=True):
        wanted = [[pick(array[y : y + rows.step, x : x + columns.step]) for x in columns] for y in rows]
        np.testing.assert_array_equal(found, wanted)
    assert extremes(file, plane, rows, columns, lambda: False) is None


def test_what_is_kept_is_bounded_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_ARRAY_BYTES", 400)
    monkeypatch.setattr(keeping, "MOST_REPORT_BYTES", 1000)
    array = W.reshape(5, 20, 30)
    part = part_of("", layer_of("Stored", ArrayFolder(tmp_path).write(array)))
    values = TensorValues("w", "Weight", [part])
    kept = keeping.with_kept([], "t1", values, part, (3, 19, 0))
    (back := tmp_path / "back").mkdir()
    restored = keeping.restore_kept(kept[0], back)
    np.testing.assert_array_equal(mapped(restored.parts[0].layers[0].file), array[3:4, 10:20, 0:8])
    assert "[3:4, 10:20, 0:8] of 5 × 20 × 30" in restored.notes[-1]
    assert len(keeping.with_kept(kept, "t1", values, part, (0, 0, 0))) == 1
    with pytest.raises(InputError, match="keeps at most"):
        keeping.with_kept(kept, "t2", values, part, (0, 0, 0))


def saved(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize("npy", [b"", b"text", saved(W)[:200], saved(np.array([{}])), saved(np.zeros(2, "i4,i4"))])
def test_damaged_kept_values_are_refused(tmp_path, npy):
    with pytest.raises(InputError, match="damaged"):
        keeping.restore_kept(
            KeptTensor("t0", "w", "", [KeptArray("", "values", base64.b64encode(npy).decode())]), tmp_path
        )
