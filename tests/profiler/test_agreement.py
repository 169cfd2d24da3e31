import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from onnxscope.profiler.accuracy.agreement import compare_outputs, difference
from onnxscope.profiler.accuracy.precision import FLOAT16, FLOAT32

VALUES = np.random.default_rng(0).standard_normal(10_000).astype(np.float32)


def agreement(expected, actual, precision=FLOAT16):
    return compare_outputs({"y": expected}, {"y": actual}, precision)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_float16_rounding_is_close_at_float16_whatever_the_scale(scale):
    values = VALUES * scale
    assert agreement(values, values.astype(np.float16)).is_close
    assert not agreement(values, values * 1.005, FLOAT32).is_close
    assert agreement(values, values * 1.02).error == pytest.approx(0.02, rel=1e-3)


def test_one_wrong_element_among_many_is_seen():
    actual = VALUES.copy()
    actual[np.abs(VALUES).argmax()] = 0
    assert not agreement(VALUES, actual).agrees


def test_huge_values_do_not_hide_a_fault_in_small_ones():
    expected = np.concatenate([VALUES, np.full(100, -3e38, np.float32)])
    assert not agreement(expected, np.concatenate([-VALUES, expected[-100:]])).agrees


def test_nan_counts_against_the_provider_but_not_when_expected():
    spoilt = VALUES.copy()
    spoilt[7] = np.nan
    assert "1 value is NaN" in difference(VALUES, spoilt).defect
    assert not agreement(VALUES, spoilt).agrees
    assert agreement(spoilt, VALUES).is_close


def test_saturation_stands_for_infinity():
    assert agreement(np.array([-np.inf, 1]), np.array([-65504, 1.0])).is_close
    assert not agreement(np.array([-np.inf, 1]), np.array([0, 1.0])).agrees


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (np.array([2**60]), np.array([2**60 + 1])),
        (np.array([True, False]), np.array([True, True])),
        (np.array(["a", "b"]), np.array(["a", "c"])),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (np.zeros(3), np.ones(3)),
        ([VALUES], [VALUES, VALUES]),
        ([VALUES], [-VALUES]),
        (VALUES, None),
    ],
)
def test_differences_of_other_kinds(expected, actual):
    assert not agreement(expected, actual).agrees
    assert agreement(expected, expected).is_close


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.data(), st.sampled_from(["f2", "f4", "f8", "i8", "u1", "?"]), array_shapes(min_dims=0, min_side=0, max_side=3)
)
@pytest.mark.filterwarnings("error")
def test_figures_are_finite_for_any_values(data, dtype, shape):
    expected, actual = data.draw(arrays(dtype, shape)), data.draw(arrays(dtype, shape))
    found = difference(expected, actual)
    assert np.isfinite([found.error, found.peak_error, found.max_abs_error]).all()
    assert difference(expected, expected).error == 0
