import zipfile

import numpy as np
import pytest
from model_support import by_name, opened, sizes
from numpy.lib import format as npy
from onnx import TensorProto, numpy_helper
from onnxscope.model.errors import InputError
from onnxscope.model.inputs.loading import load_inputs
from onnxscope.model.shapes import with_dimensions
from PIL import Image

X, IDS = np.float32([[1, 2, 3], [4, 5, 6]]), np.int64([7, 8])


@pytest.fixture
def model(tmp_path):
    return opened(tmp_path, "g (float[n,3] x, int64[2] ids) => (float[] y) { y = Neg(x) }")


def loaded(model, *specs, **options):
    return by_name(model, load_inputs(model, [str(spec) for spec in specs], **options))


def assert_both(values):
    assert values.keys() == {"x", "ids"}
    np.testing.assert_array_equal(values["x"], X, strict=True)
    np.testing.assert_array_equal(values["ids"], IDS, strict=True)


def test_npz_is_converted_where_nothing_is_lost_and_gives_the_sizes(model, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", x=X.astype(">f8"), ids=IDS.astype(np.int32))
    assert_both(loaded(model, tmp_path / "in.npz"))
    assert sizes(with_dimensions(model, {}, {"n": 9}, load_inputs(model, [str(tmp_path / "in.npz")]))) == {"n": 2}


def test_npy_goes_by_name_or_by_what_fits(model, tmp_path):
    np.save(tmp_path / "a=b.npy", X)
    np.save(tmp_path / "ids.npy", IDS)
    assert_both(loaded(model, f"x={tmp_path / 'a=b.npy'}", tmp_path / "ids.npy"))
    assert_both(loaded(model, tmp_path / "a=b.npy", tmp_path / "ids.npy"))


def test_a_folder_of_onnx_test_data(model, tmp_path):
    for index, array in enumerate((X, IDS)):
        (tmp_path / f"input_{index}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    assert_both(loaded(model, tmp_path))


def test_strings_and_sequences(tmp_path):
    model = opened(tmp_path, "g (string[2] s, seq(float[n]) q) => (string[2] y) { y = Identity(s) }")
    np.save(tmp_path / "s.npy", np.array(["é", "b"]))
    (tmp_path / "data.pb").write_bytes(numpy_helper.from_list([X[0], X[1, :2]], "q").SerializeToString())
    values = loaded(model, tmp_path / "s.npy", tmp_path / "data.pb")
    assert (values["s"].dtype, values["s"].tolist()) == (object, ["é", "b"])
    assert [each.tolist() for each in values["q"]] == [[1, 2, 3], [4, 5]]

    np.savez(tmp_path / "both.npz", **{"q/10": X[0], "s": np.array(["a", "b"]), "q/2": X[1, :1]})
    assert [each.tolist() for each in loaded(model, tmp_path / "both.npz")["q"]] == [[4], [1, 2, 3]]


@pytest.mark.parametrize(
    ("declared", "pinned", "shape", "pixel"),
    [
        ("float[n,3,4,4]", {}, (1, 3, 4, 4), [1, 0, 0]),
        ("uint8[1,h,w,3]", {}, (1, 6, 10, 3), [255, 0, 0]),
        ("float[n,1,h,w]", {"n": 2, "h": 3, "w": 5}, (2, 1, 3, 5), [76 / 255]),
    ],
)
def test_an_image_takes_the_inputs_layout(tmp_path, declared, pinned, shape, pixel):
    model = opened(tmp_path, f"g ({declared} x) => (int64 y) {{ y = Size(x) }}")
    Image.new("RGB", (10, 6), "red").save(tmp_path / "red.PNG")
    x = loaded(model, tmp_path / "red.PNG", pinned=pinned)["x"]
    assert x.shape == shape
    assert (x[0, 0, 0] if "uint8" in declared else x[0, :, 0, 0]).tolist() == pytest.approx(pixel)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"idz": IDS}, r"names idz, which is not an input.*Its inputs are x and ids\. Did you mean ids"),
        ({"x": X[0]}, "has shape 3, but the model takes n × 3. Add a leading batch axis"),
        ({"ids": np.float32([0.5, 1])}, "is float32, but the model takes int64"),
        ({"x": np.full((1, 3), 1e300)}, "is float64, but the model takes float32"),
        ({"ids": np.array(["a", "b"])}, "is text, but the model takes int64"),
        ({"x": np.array([{}], object)}, "pickled Python objects"),
    ],
)
def test_wrong_arrays_are_explained(model, tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    with pytest.raises(InputError, match=message):
        loaded(model, tmp_path / "in.npz")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.npz", b"PK\3\4 and no more", "damaged or cut short"),
        ("in.npy", b"\x93NUMPY\1\0\xff", "damaged or cut short"),
        ("in.pkl", b"\x80\2}.", r"not an \.npy, \.npz"),
        ("x.png", b"not a picture", "is an image, but x is float32 n × 3"),
        ("x.pb", TensorProto(data_type=1, dims=[1, 3], data_location=1).SerializeToString(), "its own values"),
        ("other.pb", numpy_helper.from_array(X).SerializeToString(), "Say which input"),
    ],
    ids=["npz", "npy", "pickle", "image", "external", "unnamed"],
)
def test_wrong_files_are_explained(model, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        loaded(model, tmp_path / name)


def test_a_header_that_promises_terabytes_is_refused(model, tmp_path):
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive, archive.open("x.npy", "w") as member:
        npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 3)})
    with pytest.raises(InputError, match="limit of 4 GB"):
        loaded(model, tmp_path / "in.npz")
