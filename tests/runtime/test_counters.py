"""Reading counters, with stand-ins for the drivers and files that this machine lacks."""

import os
import struct

import pytest
from onnxscope.runtime.worker.counters.linux import Linux
from onnxscope.runtime.worker.counters.nvidia import Nvidia, is_nvidia

TOTAL = 8000


class Nvml:
    """Two GPUs of one name."""

    def __init__(self):
        self.used, self.processes, self.energy = [1000, 500], [[], []], [7, 9]

    def nvmlDeviceGetCount_v2(self, count):
        count._obj.value = 2

    def nvmlDeviceGetHandleByIndex_v2(self, number, handle):
        handle._obj.value = number + 1

    def nvmlDeviceGetName(self, handle, name, size):
        name.value = b"Tesla T4"

    def nvmlDeviceGetMemoryInfo(self, handle, memory):
        used = self.used[handle.value - 1]
        memory[:] = TOTAL, TOTAL - used, used

    def nvmlDeviceGetComputeRunningProcesses_v3(self, handle, count, entries):
        listed = self.processes[handle.value - 1]
        count._obj.value = len(listed)
        entries.raw = b"".join(struct.pack("<I4xQ8x", *each) for each in listed)
        return 0

    def nvmlDeviceGetTotalEnergyConsumption(self, handle, energy):
        energy._obj.value = self.energy[handle.value - 1]


def test_nvml_gives_the_process_its_own_part_on_the_gpu_that_it_uses():
    nvml = Nvml()
    counters = Nvidia(nvml, "Tesla T4")
    nvml.used[1], nvml.processes[1] = 3000, [(1, 1800), (os.getpid(), 700)]
    memory = counters.device_memory()
    assert (memory.used, memory.budget, memory.is_whole_device) == (700, 5700, False)
    assert counters.energy().read() == 9
    nvml.energy = [0, 0]
    assert counters.energy() is None
    assert is_nvidia("Tesla T4") and not is_nvidia("AMD Radeon 780M")


@pytest.mark.parametrize(
    ("before", "after"),
    [([], []), ([], [(1, 650)]), ([], [(os.getpid(), 2**64 - 1)]), ([(os.getpid(), 5)], [(os.getpid(), 5)])],
    ids=["no list", "the host's ids", "no sizes", "a namesake"],
)
def test_nvml_gives_the_rise_of_the_whole_device_where_the_process_is_not_listed(before, after):
    nvml = Nvml()
    nvml.processes[0] = before
    counters = Nvidia(nvml, "Tesla T4")
    nvml.used[0], nvml.processes[0] = 1600, after
    memory = counters.device_memory()
    assert (memory.used, memory.is_whole_device) == (600, True)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_each_drm_client_and_region_counts_once(tmp_path):
    amd = (
        "drm-client-id:\t4\ndrm-pdev:\t0000:03:00.0\ndrm-memory-vram:\t100 KiB\ndrm-total-vram:\t1 MiB\n"
        "drm-resident-vram:\t100 KiB\ndrm-resident-gtt:\t2 MiB\ndrm-resident-cpu:\t9 KiB\ndrm-engine-gfx:\t55 ns\n"
    )
    write(tmp_path / "proc/self/fdinfo", {"0": "pos:\t0\n"})
    assert Linux("gpu", tmp_path).device_memory() is None
    intel = "drm-client-id:\t5\ndrm-total-system0:\t4096\ndrm-total-cycles-rcs:\t77\n"
    write(tmp_path / "proc/self/fdinfo", {"3": amd, "4": amd, "5": intel})
    assert Linux("gpu", tmp_path).device_memory().used == 100 * 1024 + 2 * 1024**2 + 4096


@pytest.mark.skipif(os.name == "nt", reason="The folders have colons in their names.")
def test_rapl_counts_packages_across_a_wrap_and_never_for_a_gpu(tmp_path):
    assert Linux("cpu", tmp_path).energy() is None
    zones = tmp_path / "sys/class/powercap"
    for zone, name in (("intel-rapl:0", "package-0"), ("intel-rapl:0:0", "core")):
        write(zones / zone, {"name": name, "energy_uj": "9000", "max_energy_range_uj": "10000"})
    counter = Linux("cpu", tmp_path).energy()
    write(zones, {"intel-rapl:0/energy_uj": "2000", "intel-rapl:0:0/energy_uj": "9500"})
    assert counter.read() == 3
    assert Linux("gpu", tmp_path).energy() is None
