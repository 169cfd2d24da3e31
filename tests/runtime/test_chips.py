"""The chips of PCs that are not here, as the system and the providers would list them."""

import json
import subprocess

import pytest
import rig
from onnxscope.app.terminal.progress import TerminalProgress
from onnxscope.report.document import Report
from onnxscope.runtime import adapters, availability, chips, default_provider
from onnxscope.runtime.adapters import Adapter
from onnxscope.runtime.providers import known_providers
from onnxscope.runtime.recipes import RECIPES
from onnxscope.runtime.results import Contents, Environment, ProviderStatus
from onnxscope.runtime.runtimes import Runtime
from onnxscope.runtime.targets import EMULATED_PYTHON
from onnxscope.runtime.worker.hardware import COMPUTE_ACCELERATORS, DISPLAY_ADAPTERS
from onnxscope.workflows import default_provider as choosing
from onnxscope.workflows.request import Request
from support import case

HEXAGON = Adapter("Snapdragon(R) X Elite - Qualcomm(R) Hexagon(TM) NPU", "npu", "Qualcomm")
AI_BOOST = Adapter("Intel(R) AI Boost", "npu", "Intel")
RYZEN_AI = Adapter("NPU Compute Accelerator Device", "npu", "AMD")


def working(spec, device, adapter, evidence="hardware", notes=()):
    return ProviderStatus(spec, spec, device, True, evidence, Environment(adapter=adapter, notes=list(notes)))


CPU = working("cpu", "cpu", "A processor")


@pytest.fixture
def pc(monkeypatch, home):
    """Gives the PC these adapters. Returns the status of every provider but those given, as missing."""

    def with_adapters(listed, *given):
        for module in (chips, availability, default_provider):
            monkeypatch.setattr(module, "system_adapters", lambda: listed)
        monkeypatch.setattr(type(RECIPES["winml"]), "why_not_here", "")
        runtimes = [Runtime("default", ("python",), contents=Contents("1.24.4"))]
        statuses = {name: availability._missing(provider, runtimes) for name, provider in known_providers().items()}
        return list((statuses | {each.id: each for each in (CPU, *given)}).values())

    return with_adapters


@pytest.mark.parametrize(
    ("adapter", "provider", "step"),
    [
        (HEXAGON, "qnn", "runtimes add qnn"),
        (AI_BOOST, "openvino", "runtimes add openvino"),
        (RYZEN_AI, "vitisai", "providers download vitisai"),
        (Adapter("NVIDIA GPU", "gpu", "NVIDIA"), "cuda", "runtimes add cuda"),
    ],
)
def test_a_chip_is_one_step_away_until_its_provider_runs_on_it(pc, adapter, provider, step):
    chip, cpu = chips.find_chips(pc([adapter]))
    assert (chip.providers, chip.offer.id, cpu.providers) == ([], provider, ["cpu"])
    assert chip.next_step.startswith(f"Run `onnxscope {step}`.")
    assert chip.offer.idle_npu == adapter.name * (adapter.device == "npu")

    chip, _ = chips.find_chips(pc([adapter], working(provider, adapter.device, "As the provider spells it")))
    assert (chip.name, chip.providers, chip.offer) == (adapter.name, [provider], None)


@pytest.mark.parametrize(
    ("adapter", "status", "words"),
    [
        (AI_BOOST, working("openvino", "npu", "Lunar Lake NPU", "compiled"), "does not find it. Install Intel's"),
        (HEXAGON, working("qnn", "npu", "Emulator", "emulated", [EMULATED_PYTHON]), "Use an ARM64 Python."),
        (HEXAGON, ProviderStatus("qnn", "QNN", "npu", False, reason="Old driver.", did_not_start=True), "Old driver."),
        (RYZEN_AI, ProviderStatus("vitisai", "", "npu", False, reason="Not offered here."), "Not offered here."),
        (Adapter("AMD NPU", "npu", "AMD", has_driver=False), CPU, "It has no driver."),
        (Adapter("Hailo-8", "npu"), CPU, "knows no provider"),
        (AI_BOOST, working("openvino,device_type=GPU", "gpu", "Intel GPU"), "runtimes add openvino"),
    ],
)
def test_an_npu_that_cannot_be_used_is_named_with_the_cause(pc, adapter, status, words):
    (warning,) = chips.idle_npu_warnings(pc([adapter], status))
    assert adapter.name in warning
    assert words in warning


def test_each_gpu_gets_the_providers_that_run_on_it(pc):
    listed = [Adapter("Intel(R) Iris(R) Xe", "gpu", "Intel"), Adapter("NVIDIA GPU", "gpu", "NVIDIA")]
    given = [
        working("cuda", "gpu", "NVIDIA RTX 4090"),
        working("cuda:1", "gpu", "NVIDIA RTX 3060"),
        working("webgpu", "gpu", "NVIDIA RTX 4090"),
        working("openvino,device_type=GPU", "gpu", "Intel GPU"),
        working("dml", "gpu", "Intel(R) Iris(R) Xe"),
    ]
    assert {chip.name: chip.providers for chip in chips.find_chips(pc(listed, *given))} == {
        "Intel(R) Iris(R) Xe": ["dml", "openvino,device_type=GPU"],
        "NVIDIA RTX 4090": ["cuda", "webgpu"],
        "NVIDIA RTX 3060": ["cuda:1"],
        "A processor": ["cpu"],
    }


@pytest.mark.parametrize(("asked", "times"), [([], 1), (["all"], 1), (["dml"], 0)])
def test_a_command_that_chooses_for_the_user_tells_of_the_npu_each_time(pc, monkeypatch, capsys, asked, times):
    statuses = pc([AI_BOOST], working("dml", "gpu", "Intel GPU"))
    monkeypatch.setattr(choosing, "list_providers", lambda *_, **__: statuses)
    for _ in ("found", "remembered"):
        request = Request(case("clean_cnn"), asked)
        choosing.with_a_provider(lambda *_: Report.model_construct(), request, TerminalProgress())
        assert (request.providers, capsys.readouterr().err.count("Intel(R) AI Boost")) == (["dml"], times)
        default_provider.remember_default(statuses)

    pc([])
    assert default_provider.remembered_default() is None


@pytest.mark.parametrize(
    ("name", "kind", "ids", "service", "expected"),
    [
        ("Intel(R) AI Boost", COMPUTE_ACCELERATORS, r"PCI\VEN_8086&DEV_643E", "npu", ("npu", "Intel", True)),
        (HEXAGON.name, COMPUTE_ACCELERATORS.upper(), r"ACPI\VEN_QCOM&DEV_0D0A", "x", ("npu", "Qualcomm", True)),
        ("PCI-Gerät", "", r"PCI\VEN_1022&DEV_17F0&REV_10", "", ("npu", "AMD", False)),
        ("NVIDIA H100", COMPUTE_ACCELERATORS, r"PCI\VEN_10DE&DEV_2331", "nvlddmkm", ("gpu", "NVIDIA", True)),
        ("Basic Display", DISPLAY_ADAPTERS, r"PCI\VEN_1002&DEV_744C", "BasicDisplay", ("gpu", "AMD", False)),
        ("Intel(R) Wi-Fi 7", "{other}", r"PCI\VEN_8086&DEV_272B", "netwtw", None),
    ],
)
def test_what_windows_lists_is_told_apart(name, kind, ids, service, expected):
    found = adapters._from_windows({"name": name, "class": kind, "ids": ids, "service": service, "maker": ""})
    assert (found and (found.device, found.maker, found.has_driver)) == expected


def test_linux_lists_gpus_and_npus_on_the_pci_bus(tmp_path, monkeypatch):
    for place, numbers in enumerate(["0x8086 0x7d1d 0x120000", "0x10de 0x2684 0x030000", "0x8086 0x272b 0x028000", ""]):
        (tmp_path / str(place) / ("driver" if place else "power")).mkdir(parents=True)
        for name, number in zip(("vendor", "device", "class"), numbers.split(), strict=False):
            (tmp_path / str(place) / name).write_text(f"{number}\n")
    monkeypatch.setattr(adapters, "_PCI_DEVICES", tmp_path)
    assert list(adapters._on_pci_bus()) == [
        Adapter("Intel NPU", "npu", "Intel", has_driver=False),
        Adapter("NVIDIA GPU", "gpu", "NVIDIA"),
    ]


@pytest.mark.rig
def test_windows_own_list_of_devices_is_read(tmp_path):
    command, variables = rig.windows_python(tmp_path)
    # Wine lists its display adapter only once something has asked for the screen.
    script = """
import ctypes, json
from onnxscope.runtime import adapters
ctypes.windll.user32.GetSystemMetrics(0)
print(json.dumps(list(adapters._windows_devices())))
"""
    done = subprocess.run([*command, "-c", script], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert any(each["name"] and each["class"].lower() == DISPLAY_ADAPTERS for each in json.loads(done.stdout))
