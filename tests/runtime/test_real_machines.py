"""PCs that are not here, as made-up descriptions of their devices."""

import ctypes
import sys
import sysconfig
from dataclasses import replace
from types import SimpleNamespace

import onnxruntime as ort
import pytest
import rig
from onnxscope.model.errors import InputError
from onnxscope.model.reader import read_model
from onnxscope.profiler.timing.power_mode import power_findings
from onnxscope.report.exports.terminal import print_report
from onnxscope.runtime import availability
from onnxscope.runtime.default_provider import default_provider
from onnxscope.runtime.providers import known_providers, qnn
from onnxscope.runtime.recipes import RECIPES, find_recipe
from onnxscope.runtime.results import Contents, ProviderStatus
from onnxscope.runtime.runtimes import Runtime, save_runtime
from onnxscope.runtime.session_code import describe_session, session_code
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker import builds, description, devices, hardware
from onnxscope.runtime.worker.host import Host
from onnxscope.runtime.worker.messages import Description, Device, SessionSpec
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Request
from support import case, run_cli, write_model


def listed(provider, kind, name, **metadata):
    """As `onnxruntime.get_ep_devices` gives it."""
    chip = SimpleNamespace(type=SimpleNamespace(name=kind), vendor="", metadata={"Description": name, **metadata})
    return SimpleNamespace(ep_name=known_providers()[provider].execution_provider, device=chip, ep_metadata={})


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Starts a provider that is built in. Gives what the report would say, and how a session asked for it."""
    monkeypatch.chdir(tmp_path)

    def start(spec, *offered):
        target, asked = resolve_target(spec), []
        name = target.provider.execution_provider

        def create(model, options, providers, **_):
            asked.append(providers[0][1] if providers else host_device[-1])
            return SimpleNamespace(get_providers=lambda: [name])

        host_device = []
        monkeypatch.setattr(ort, "get_available_providers", lambda: [name])
        monkeypatch.setattr(ort, "get_ep_devices", lambda: list(offered))
        monkeypatch.setattr(ort, "preload_dlls", lambda: None)
        monkeypatch.setattr(ort, "InferenceSession", create)
        monkeypatch.setattr(Host, "add_provider", lambda host, *_: host_device.append(host.device))
        monkeypatch.setattr(description, "vulkan_adapters", list)
        host = Host(target.binding(), lambda event: None)
        if not host.compiles_only:
            host.open_session(SessionSpec(options=target.session_spec().options))
        account = description.describe(host)
        evidence, environment = target.identify(account)
        first = ProviderStatus(spec, "", "", True, evidence, environment)
        further = [each.id for each in availability._further_devices(target, first, account)]
        return SimpleNamespace(evidence=evidence, environment=environment, asked=asked, further=further)

    return start


@pytest.fixture
def two_nvidia_gpus(monkeypatch):
    def give(place, value):
        getattr(place, "_obj", place).value = value
        return 0

    driver = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDeviceGetCount=lambda count: give(count, 2),
        cuDeviceGet=give,
        cuDeviceGetName=lambda name, size, handle: give(name, (b"RTX 4090", b"RTX 3060")[handle.value]),
        nvmlInit_v2=lambda: 0,
        nvmlSystemGetDriverVersion=lambda version, size: give(version, b"580.65"),
        nvmlShutdown=lambda: 0,
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver)


@pytest.mark.parametrize("spec", ["cuda:1", "cuda,adapter=3060", "cuda,device_id=1", "tensorrt:1"])
def test_the_second_nvidia_gpu_is_bound_and_named(start, two_nvidia_gpus, spec):
    bound = start(spec)
    assert (bound.environment.adapter, bound.environment.driver) == ("RTX 3060", "580.65")
    assert bound.asked[-1] == {"device_id": "1"}


def test_each_nvidia_gpu_is_offered_and_no_other(start, two_nvidia_gpus):
    bound = start("cuda")
    assert (bound.environment.adapter, bound.further) == ("RTX 4090", ["cuda:1"])
    with pytest.raises(RuntimeError, match=r"no device 2 .* 0: RTX 4090; 1: RTX 3060"):
        start("cuda:2")


@pytest.mark.parametrize("kind", ["NPU", "GPU", "CPU"])
def test_a_built_in_openvino_is_told_its_kind_of_device(start, kind):
    bound = start(f"openvino,device_type={kind}")
    assert bound.asked == [{"device_type": kind}] * 2
    assert kind in bound.environment.adapter


def test_the_built_in_webgpu_offers_only_the_gpu_that_it_takes(start):
    gpus = [
        listed("webgpu", "GPU", name, DxgiHighPerformanceIndex=rank) for name, rank in (("Iris", "1"), ("RTX", "0"))
    ]
    bound = start("webgpu", *gpus)
    assert (bound.environment.adapter, bound.further) == ("RTX", [])
    assert "low-power" in start("webgpu,powerPreference=low-power", *gpus).environment.adapter
    with pytest.raises(RuntimeError, match="no device 1"):
        start("webgpu:1", *gpus)


def test_copied_code_asks_for_the_same_device():
    def code(spec):
        model = read_model(case("clean_cnn"))
        return session_code(describe_session(resolve_target(spec), model.info, model.graph))

    assert "{'device_id': '1'}" in code("cuda:1")
    assert "['device_type'] = 'GPU'" in code("openvino,device_type=GPU")


SNAPDRAGON = [listed("qnn", "CPU", "Oryon"), listed("qnn", "GPU", "Adreno"), listed("qnn", "NPU", "Hexagon")]


def test_the_device_that_runs_goes_before_a_virtual_one(start):
    emulator, virtual = listed("qnn", "CPU", "Ryzen"), listed("qnn", "NPU", "Virtual", is_virtual="1")
    assert start("qnn", virtual, emulator).evidence == "emulated"
    assert start("qnn", virtual).evidence == "compiled"
    assert devices.in_order_of_preference([virtual, *SNAPDRAGON], "NPU", False) == [SNAPDRAGON[2], virtual]


@pytest.mark.parametrize(
    ("option", "title", "adapter"),
    [
        ("backend_type=htp", "Qualcomm NPU", "Hexagon"),
        ("backend_type=GPU", "Qualcomm GPU", "Adreno"),
        (r"backend_path=C:\sdk\QnnGpu.dll", "Qualcomm GPU", "Adreno"),
    ],
)
def test_each_qnn_backend_has_its_own_label_and_one_option(start, monkeypatch, option, title, adapter):
    monkeypatch.setattr(qnn, "is_arm", lambda: True)
    target, bound = resolve_target(f"qnn,{option}"), start(f"qnn,{option}", *SNAPDRAGON)

    assert (target.provider.title, target.provider.device) == (title, title[-3:].lower())
    assert (bound.evidence, bound.environment.adapter) == ("hardware", adapter)
    assert list(target.session_spec().options) == [option.partition("=")[0]]


@pytest.mark.parametrize(
    "options", ["backend_type=saver", "backend_type=htp,backend_path=QnnHtp.dll", "htp_performance_mode=fast"]
)
def test_a_qnn_option_that_would_mislead_is_refused(options):
    with pytest.raises(InputError, match="QNN"):
        resolve_target(f"qnn,{options}")


@pytest.mark.parametrize(("architecture", "evidence"), [("AMD64", "emulated"), ("ARM64", "hardware")])
def test_an_emulated_python_is_named_and_x64_libraries_are_never_the_npu(architecture, evidence):
    account = Description(architecture=architecture, is_python_emulated=True, device=Device(name="Hexagon", type="NPU"))
    account.plugin_details = {"qnn_version": "2.50"}
    found, environment = resolve_target("qnn").identify(account)

    assert found == evidence
    assert any("Use an ARM64 Python" in note for note in environment.notes)


@pytest.mark.parametrize(
    ("is_arm", "python", "expected"),
    [(True, "win-amd64", True), (True, "win-arm64", False), (False, "win-amd64", False)],
)
def test_emulation_is_an_x64_python_on_an_arm_machine(monkeypatch, is_arm, python, expected):
    monkeypatch.setattr(hardware, "is_arm", lambda: is_arm)
    monkeypatch.setattr(sysconfig, "get_platform", lambda: python)
    assert hardware.is_python_emulated() is expected


@pytest.mark.provider("qnn")
def test_qnn_takes_backend_type_and_states_its_power_mode(tmp_path, capsys):
    model = write_model(tmp_path / "m.onnx", "g (float[1,8] x) => (float[1,8] y) { y = Relu(x) }")
    report = profile(Request(model, ["qnn,backend_type=htp", "qnn,htp_performance_mode=burst"]), seconds=0.01)
    runs = report.runs

    assert [(run.error, run.summary.fallback_nodes) for run in runs] == [(None, 0)] * 2
    assert [(run.timing.power_mode, run.timing.faster_mode) for run in runs] == [
        ("htp_performance_mode=default", "htp_performance_mode=burst"),
        ("htp_performance_mode=burst", ""),
    ]
    print_report(report)
    assert "Measured with `htp_performance_mode=default`" in capsys.readouterr().out
    (slow,), fast = (power_findings(replace(run.timing, emulated=False)) for run in runs)
    assert (slow.severity, fast, power_findings(runs[0].timing)) == ("warning", [], [])
    assert "htp_performance_mode=burst" in slow.advice


@pytest.mark.parametrize(("evidence", "chosen"), [("hardware", "qnn"), ("emulated", "dml")])
def test_a_real_npu_is_the_default(evidence, chosen):
    statuses = [ProviderStatus("dml", "", "gpu", True, "hardware"), ProviderStatus("qnn", "", "npu", True, evidence)]
    assert default_provider(statuses) == chosen


def test_windows_on_arm_is_offered_only_what_has_packages(monkeypatch):
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "win-arm64")
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        offered = [name for name, recipe in RECIPES.items() if not recipe.why_not_here]
        status = availability._missing(known_providers()["webgpu"], [])
        requirements = find_recipe("winml").requirements

    assert offered == ["winml", "qnn", "tensorrt-rtx"]
    assert (status.recipe, status.next_step) == ("", "It has no package for Windows on ARM64.")
    assert requirements == ["windowsml[with-ort]", "onnxruntime-windowsml>=1.24"]


def test_a_missing_cpp_runtime_is_named(home, tmp_path, monkeypatch):
    save_runtime(Runtime("broken", (sys.executable,), contents=Contents("1.24.4")))
    (tmp_path / "onnxruntime.py").write_text(
        "raise ImportError('DLL load failed while importing onnxruntime_pybind11_state: Modul nicht gefunden')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":" if sys.platform != "win32" else ";")
    status = availability.check_provider("dml@broken")

    assert "MSVCP140.dll" in status.reason
    assert status.next_step == builds.GET_CPP_RUNTIME
    done = run_cli("inspect", case("clean_cnn"), "-p", "cpu@broken")
    assert (done.returncode, "Visual C++ Redistributable" in " ".join(done.stdout.split())) == (3, True)


def test_tensorfloat32_and_queued_work_are_facts_of_each_provider():
    providers = known_providers()
    assert {providers[name].computes_float32_as for name in ("cuda", "tensorrt", "tensorrt-rtx")} == {"tensorfloat32"}
    assert all(providers[name].queues_work for name in ("amdgpu", "migraphx", "tensorrt", "dml"))
    assert not providers["cpu"].queues_work


@pytest.mark.rig
@pytest.mark.skipif(sys.platform == "win32", reason="it needs the rig's copy of a plugin")
def test_a_plugin_loads_from_a_folder_outside_the_code_page(home, tmp_path):
    (folder := tmp_path / "模型").symlink_to(rig.winpy().with_name("site-openvino"))
    save_runtime(Runtime("far", ("env", "ORT=winml", f"WINPYTHONPATH=Z:{folder}", str(rig.winpy()))))
    status = availability.check_provider("openvino@far")

    assert (status.reason, status.evidence) == ("", "compiled")
