import copy
import pickle
from dataclasses import field, replace

import pytest
from onnxscope.model.records import record


@record
class Point:
    x: int
    tags: list[str] = field(default_factory=list)
    cache: int = field(default=0, compare=False, repr=False)


@record
class Place:
    x: int
    tags: list[str] = field(default_factory=list)


def test_a_record_behaves_as_a_dataclass_with_slots():
    point = Point(1, ["a"], cache=5)

    assert point == Point(1, ["a"]) == copy.deepcopy(point) == pickle.loads(pickle.dumps(point))
    assert point not in (replace(point, x=2), replace(point, tags=[]), Place(1, ["a"]), (1, ["a"]), None)
    assert repr(point) == "Point(x=1, tags=['a'])"
    assert not hasattr(point, "__dict__")
    with pytest.raises(TypeError, match="unhashable"):
        hash(point)
