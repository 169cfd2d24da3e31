import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import onnx
import pytest
import rig
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.runtime.results import SessionSettings
from onnxscope.runtime.session_code import LANGUAGES, SessionDescription, describe_session, session_code
from onnxscope.runtime.targets import resolve_target
from support import write_model

ODD = "a'\"\\\nraise SystemExit(9) # é??/"
REPORT = """
print(ascii(session.get_inputs()[0].shape))
parts = session.get_provider_graph_assignment_info()
print(sorted((node.op_type, part.ep_name[:3]) for part in parts for node in part.get_nodes()))
"""


def described(tmp_path, provider, **settings):
    path = write_model(
        tmp_path / "m é😀.onnx", "g (float[n] x) => (float[n] y) { a = Identity(x)\n b = Exp(a)\n y = Abs(b) }"
    )
    proto = onnx.load(path)
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = ODD
    proto.graph.node[1].name = ODD.replace("\n", " ")
    onnx.save(proto, path)
    model = with_dimensions(read_model(path), {ODD: 3})
    chosen = SessionSettings(options={"session.record_ep_graph_assignment_info": "1"}, **settings)
    return describe_session(resolve_target(provider, chosen), model.info, model.graph), path


def output_of(tmp_path, provider, **settings):
    session, path = described(tmp_path, provider, **settings)
    code = session_code(session, str(path))
    done = subprocess.run([sys.executable, "-c", code + REPORT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-2:]


def test_the_code_pins_and_switches_off_whatever_the_names(tmp_path):
    shape, nodes = output_of(tmp_path, "cpu", level="basic", disabled_passes=["EliminateIdentity"])
    assert shape == "[3]" and "Identity" in nodes


@pytest.mark.provider("webgpu")
def test_the_code_forces_nodes_by_the_names_in_the_file(tmp_path):
    assert output_of(tmp_path, "webgpu", force_cpu=["n1"])[1] == "[('Abs', 'Web'), ('Exp', 'CPU')]"


USE = """
import numpy as np, sys
import generated
for _ in range(2):  # A provider's library may be registered only once.
    run = generated.load(sys.argv[1])
    # Nothing is read until all have run, so an array that a later run overwrites would show.
    results = [run({'x': np.array(x, np.float32)}) for x in ([0, 1, 2], [2, 0, 0], [1, 1, 0])]
    print([[round(float(each), 1) for each in output] for (output,) in results])
print(generated.create_session(sys.argv[1]).get_providers()[0])
"""


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("cpu", "CPU"),
        pytest.param("webgpu", "WebGpu", marks=pytest.mark.provider("webgpu")),
        pytest.param("qnn", "QNN", marks=pytest.mark.provider("qnn")),
        pytest.param("dml-predicted", "Dml", marks=pytest.mark.rig),
        ("cpu,io_binding=1", "CPU"),
        pytest.param("webgpu,enableGraphCapture=1", "WebGpu", marks=pytest.mark.provider("webgpu")),
        pytest.param("qnn,io_binding=1", "QNN", marks=pytest.mark.provider("qnn")),
        pytest.param("dml-predicted,ep.dml.enable_graph_capture=1", "Dml", marks=pytest.mark.rig),
    ],
)
def test_the_python_is_a_module_whose_load_gives_right_answers(tmp_path, provider, name):
    python = rig.winpy() if name == "Dml" and sys.platform != "win32" else sys.executable
    if name == "Dml" and sys.platform == "win32":
        provider = provider.replace("dml-predicted", rig.dml())
    session, path = described(tmp_path, provider)
    path.rename(tmp_path / "m.onnx")
    (tmp_path / "generated.py").write_text(session_code(session))
    (tmp_path / "use.py").write_text(f"import sys; sys.path.insert(0, '.'){USE}")
    done = subprocess.run([python, "use.py", "m.onnx"], cwd=tmp_path, capture_output=True, text=True, errors="replace")
    answers = "[[1.0, 2.7, 7.4], [7.4, 1.0, 1.0], [2.7, 2.7, 1.0]]"
    assert done.stdout.splitlines()[-3:] == [answers, answers, f"{name}ExecutionProvider"], done.stderr


MAIN = r"""
#include <iostream>
int main() {
  Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "test");
  cpu::Model model(env, PATH);
  float x[] = {0, 1, 2};
  int64_t shape[] = {3};
  std::vector<Ort::Value> inputs;
  const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeCPU);
  inputs.push_back(Ort::Value::CreateTensor(host, x, 3, shape, 1));
  std::cout << model.Run({"x"}, inputs).at(0).GetTensorData<float>()[2] << "\n";
  std::cout << model.session().GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape().at(0) << "\n";
  for (const auto& part : model.session().GetEpGraphAssignmentInfo())
    for (const auto& node : part.GetNodes()) std::cout << node.GetOperatorType() << " ";
  device::Model(env, PATH).Run({"x"}, inputs);
  try { absent::Model(env, PATH); } catch (const Ort::Exception&) { std::cout << "refused"; }
}
"""


@pytest.fixture
def compile_cpp(tmp_path):
    prefix, compiler = Path(os.environ.get("ONNXSCOPE_ORT_CPP", "absent")), shutil.which("g++")
    header = next(prefix.glob("include/**/onnxruntime_cxx_api.h"), None)
    if not (header and compiler):
        stop = pytest.fail if os.environ.get("ONNXSCOPE_REQUIRE_PROVIDERS") else pytest.skip
        stop("C++ cannot be compiled here: it needs g++, and conda-forge's onnxruntime-cpp in ONNXSCOPE_ORT_CPP")

    def build(sources, main, folder=prefix / "lib"):
        includes = "".join(dict.fromkeys(re.findall("#include .*\n", "".join(sources.values()))))
        source = includes + "".join(f"namespace {name} {{\n{each}}}\n" for name, each in sources.items()) + main
        (tmp_path / "main.cpp").write_text(source, "ascii")
        flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-trigraphs", "-isystem", header.parent]
        libraries = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lonnxruntime"]
        done = subprocess.run([compiler, *flags, "main.cpp", *libraries], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return tmp_path / "a.out"

    return build


def test_the_cpp_compiles_for_each_way_to_a_provider_and_runs_on_the_cpu(tmp_path, compile_cpp):
    session, path = described(tmp_path, "cpu", level="basic", disabled_passes=["NoopElimination", "EliminateIdentity"])
    others = {"absent": "qnn", "webgpu": "webgpu", "cuda": "cuda:1", "trt": "tensorrt", "dml": "dml,device_id=1"}
    sessions = {name: described(tmp_path, spec)[0] for name, spec in others.items()} | {"cpu": session}
    # The CPU is listed as a device too, so it can stand in for one that is chosen.
    sessions["device"] = SessionDescription("CpuExecutionProvider", "GPU", "")
    sessions["odd"] = replace(sessions["absent"], adapter=ODD, plugin_library=ODD, custom_op_libraries=[ODD])
    sources = {name: session_code(each, ODD, "cpp") for name, each in sessions.items()}
    main = MAIN.replace("PATH", LANGUAGES["cpp"].filters["path"](str(path)))
    done = subprocess.run([compile_cpp(sources, main)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    last, size, nodes = done.stdout.splitlines()
    assert (float(last), size) == (pytest.approx(7.389, 1e-3), "3")
    assert sorted(nodes.split()) == ["Abs", "Exp", "Identity", "refused"]


SPARE = "g (float[n] x, float[n] spare) => (float[n] y) { a = Exp(x)\n y = Abs(a) }"
ON_THE_HOST = """
run, sessions = load('m.onnx'), []
for x, shape in (([0, 1], [1, 2]), ([2, 0], [1, 2]), ([1, 1], [2, 1])):
    (y,) = run({'x': np.float32(x), 'spare': np.float32(x), 'shape': np.int64(shape)})
    sessions.append(run.session)
    print(y.astype(int).tolist(), len(set(sessions)))
"""


@pytest.mark.provider("webgpu")
def test_the_python_captures_again_for_a_new_shape_but_not_for_an_input_that_nothing_reads(tmp_path):
    text = "g (float[2] x, float[2] spare, int64[2] shape) => (float[a,b] y) { r = Reshape(x, shape)\n y = Exp(r) }"
    model = read_model(write_model(tmp_path / "m.onnx", text))
    code = session_code(describe_session(resolve_target("webgpu,enableGraphCapture=1"), model.info, model.graph))
    done = subprocess.run([sys.executable, "-c", code + ON_THE_HOST], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[[1, 2]] 1", "[[7, 1]] 1", "[[2], [2]] 2"], done.stderr


BOUND_MAIN = r"""
#include <iostream>
template <typename Model> void Show(Model&& model) {
  std::vector<std::vector<Ort::Value>> results;
  for (std::vector<float> x : {std::vector<float>{0, 1}, {2, 0}, {1, 1}, {1, 1, 2}}) {
    const int64_t size = x.size();
    std::vector<Ort::Value> inputs;
    const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeCPU);
    for (int i = 0; i < 2; ++i) inputs.push_back(Ort::Value::CreateTensor(host, x.data(), x.size(), &size, 1));
    try { results.push_back(model.Run({"x", "spare"}, inputs)); }
    catch (const std::invalid_argument& e) { std::cout << e.what() << " "; }
  }
  for (const auto& each : results) std::cout << int(each.at(0).template GetTensorData<float>()[0]) << " ";
  std::cout << std::endl;
}
int main(int, char** arguments) {
  Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "test");
  Show(cpu::Model(env, arguments[1]));
  Show(webgpu::Model(env, arguments[1], arguments[2]));
  std::_Exit(0);
}
"""


@pytest.mark.provider("webgpu")
def test_the_cpp_replays_a_captured_graph_on_new_inputs_and_refuses_other_sizes(tmp_path, compile_cpp):
    path = write_model(tmp_path / "free.onnx", SPARE)
    model = read_model(path)
    specs = {
        "cpu": "cpu,io_binding=1",
        "webgpu": "webgpu,enableGraphCapture=1",
        "cuda": "cuda,enable_cuda_graph=1,io_binding=pinned",
        "dml": "dml,ep.dml.enable_graph_capture=1",
    }
    sessions = {name: describe_session(resolve_target(spec), model.info, model.graph) for name, spec in specs.items()}
    # The plugin needs a build as new as that of the Python package.
    runtime, plugin = (Path(find_spec(name).origin).parent for name in ("onnxruntime", "onnxruntime_ep_webgpu"))
    for name in ("libonnxruntime.so", "libonnxruntime.so.1"):
        (tmp_path / name).symlink_to(next(runtime.glob("capi/libonnxruntime.so*")))
    sources = {name: session_code(each, None, "cpp") for name, each in sessions.items()}
    command = [compile_cpp(sources, BOUND_MAIN, tmp_path), path, next(plugin.glob("*webgpu*.so"))]
    done = subprocess.run(command, capture_output=True, text=True)
    refusal = "The graph was captured for other sizes, or other values of an input on the host. Make a Model for each."
    assert done.stdout.splitlines() == ["1 7 2 2 ", f"{refusal} 1 7 2 "], done.stderr
    for each in sessions.values():
        code = session_code(each, None, "csharp")
        assert 'Graph("1")' in code or not each.bound_io.captures
        assert code.count("{") == code.count("}") and code.count("(") == code.count(")")
    # Added as a device, DirectML would give the copier a Direct3D device of its own, and lose both.
    assert "path.c_str(), copier_options_)" in sources["dml"] and "_V2" not in sources["dml"]


def test_the_csharp_says_that_it_is_not_compiled_and_keeps_names_text(tmp_path):
    session = replace(
        described(tmp_path, "qnn")[0], adapter=ODD, custom_op_libraries=[ODD], provider_options={ODD: ODD}
    )
    for form in session.forms():
        code = session_code(form, ODD, "csharp")
        strings = re.findall(r'"(?:[^"\\\n]|\\.)*"', code)
        assert code.isascii() and "have not compiled" in code
        assert [json.loads(each) for each in strings].count(ODD) == code.count("SystemExit") == 6
        assert code.count("{") == code.count("}")


def test_windows_ml_is_offered_for_what_its_catalog_has_and_marked_as_not_run(tmp_path):
    assert len(described(tmp_path, "dml")[0].forms()) == 1
    plain, for_windows_ml = described(tmp_path, "qnn")[0].forms()
    for language in LANGUAGES:
        assert "Windows ML" not in session_code(plain, language=language)
        assert re.search(
            "Windows ML.*have not|have not.*Windows ML", session_code(for_windows_ml, language=language), re.S
        )
    compile(session_code(for_windows_ml), "generated.py", "exec")
