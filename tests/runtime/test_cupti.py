"""The worker's recorder, on a stand-in for CUPTI that lays records out as its headers for CUDA 12 and 13 do."""

import ctypes
import json
import struct

import pytest
from onnxscope.model.errors import InputError
from onnxscope.runtime.recipes import find_recipe
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker import cupti

RECORD_BYTES, LEAD_NS = 256, 7_000_000
# By offset: the kind, then what that kind of record has.
RECORDS = [
    {0: ("I", 10), 16: ("Q", 9000), 24: ("Q", 12000), 92: ("I", 41)},
    {0: ("I", 5), 8: ("Q", 1000), 16: ("Q", 3000), 32: ("I", 41)},
    {0: ("I", 1), 4: ("B", 2), 16: ("Q", 13000), 24: ("Q", 15000), 44: ("I", 42)},
    {0: ("I", 2), 4: ("B", 1), 16: ("Q", 16000), 24: ("Q", 17000), 44: ("I", 41)},
    {0: ("I", 17), 16: ("Q", 1)},
]


class Library:
    def __init__(self, status=0):
        self.status, self.enabled, self.read = status, set(), 0

    def cuptiActivityRegisterCallbacks(self, give, take):
        self.give, self.take = give, take

    def cuptiActivityEnable(self, kind):
        self.enabled.add(kind)
        return self.status

    def cuptiActivityDisable(self, kind):
        self.enabled.discard(kind)

    def cuptiGetTimestamp(self, now):
        now._obj.value = LEAD_NS

    def cuptiGetResultString(self, status, name):
        name._obj.value = b"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"

    def cuptiActivityFlushAll(self, flags):
        address, size, most = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
        self.give(address, size, most)
        buffer = (ctypes.c_char * size.value).from_address(address.value)
        for index, record in enumerate(RECORDS):
            for offset, (form, value) in record.items():
                struct.pack_into(form, buffer, index * RECORD_BYTES + offset, value + LEAD_NS * (form == "Q"))
        self.take(None, 0, address, size, len(RECORDS) * RECORD_BYTES)

    def cuptiActivityGetNextRecord(self, buffer, size, record):
        record._obj.value, self.read = ctypes.addressof(buffer) + self.read, self.read + RECORD_BYTES
        return self.read > size.value


def record(library, file, monkeypatch):
    monkeypatch.setattr(cupti, "_loaded", lambda: cupti._Cupti(library))
    monkeypatch.setattr(cupti, "_profiler_ns", lambda: 0)
    with cupti.Recorder(str(file), origin_ns=1000) as recorder:
        pass
    assert not library.enabled
    return recorder.error


def test_work_is_written_with_its_launch_on_the_profile_s_clock(tmp_path, monkeypatch):
    assert record(Library(), tmp_path / "work.json", monkeypatch) == ""
    work = json.loads((tmp_path / "work.json").read_text())
    assert work == [["kernel", 8, 11, 1], ["to-host", 12, 14, None], ["memory", 15, 16, 1]]


def test_a_refusal_is_reported_and_fails_nothing(tmp_path, monkeypatch):
    assert "MULTIPLE_SUBSCRIBERS" in record(Library(status=39), tmp_path / "work.json", monkeypatch)


def test_a_runtime_without_it_is_told_what_to_install(monkeypatch):
    monkeypatch.setattr("sys.path", [])
    with cupti.Recorder("work.json", 0) as recorder:
        assert "nvidia-cuda-cupti" in recorder.error


@pytest.mark.parametrize("provider", ["cuda", "tensorrt", "tensorrt-rtx"])
def test_the_switch_never_reaches_the_provider(provider):
    on, off = resolve_target(provider), resolve_target(f"{provider},cupti=0")
    assert [each.provider.uses_cupti(each.settings.options) for each in (on, off)] == [True, False]
    assert off.session_spec() == on.session_spec()
    with pytest.raises(InputError, match="0 or 1"):
        resolve_target(f"{provider},cupti=no")


def test_the_recipe_brings_the_release_that_fits_its_build():
    assert find_recipe("cuda").requirements[-1] == "nvidia-cuda-cupti==13.*"
    assert find_recipe("cuda-1.26").requirements[-1] == "nvidia-cuda-cupti-cu12"
