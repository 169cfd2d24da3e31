import numpy as np
import pytest
from onnxscope.profiler.accuracy.pooling import PooledTensor, overall
from onnxscope.profiler.accuracy.results import OutputError

VALUES = np.random.default_rng(0).uniform(0.5, 1, (20, 6))
DETECTIONS = VALUES * [600, 600, 600, 600, 1, 1]
CLASSES = VALUES * [1, 1, 1, 1, 1e-3, 1e-3] / VALUES[:, :4].sum(1, keepdims=True)


def judged(*samples):
    pool = PooledTensor()
    for expected, actual in samples:
        pool.add(np.asarray(expected), np.asarray(actual))
    return pool.judge("t0", 0.05)


def test_a_column_is_lost_over_samples_of_one_row_each():
    output = judged(*((row[None], row[None] * [1, 1, 1, 1, 0, 1]) for row in DETECTIONS))
    assert (output.verdict, output.channel_axis, output.error < 0.01) == ("differs", 1, True)
    assert [each.index for each in output.channels if each.is_lost] == [4]


@pytest.mark.parametrize("expected", [CLASSES, VALUES * [1, 1, 1, 1, 1e-30, 1e-30], DETECTIONS[:1]])
def test_unlikely_classes_dead_channels_and_single_values_are_not_lost(expected):
    assert judged((expected, expected * [1, 1, 1, 1, 0, 0])).verdict == "match"


@pytest.mark.parametrize(
    ("expected", "actual", "verdict"),
    [
        ([998, 997], [999, 997], "differs"),
        (np.uint8([200, 100]), np.uint8([201, 101]), "match"),
        ([1000.0] * 999 + [1.0], [1000.0] * 999 + [np.nan], "differs"),
        ([1.0, 2.0], [1.0], "differs"),
        ([np.nan], [1.0], "not-comparable"),
        ([], [], "match"),
    ],
)
def test_differences_that_the_error_does_not_show(expected, actual, verdict):
    assert judged((expected, actual)).verdict == verdict


def test_an_output_that_was_not_compared_leaves_only_a_match_in_doubt():
    unknown = OutputError("t0", "not-comparable")
    assert overall([unknown, OutputError("t1", "match", 0.0)]) == ("not-comparable", None)
    assert overall([unknown, OutputError("t1", "differs", 0.5)]) == ("differs", 0.5)
