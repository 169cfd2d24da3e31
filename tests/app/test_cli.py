import hashlib
import json
import subprocess
import sys

import pytest
from support import case, run_cli


def test_json_has_the_promised_fields_and_equals_the_file(tmp_path):
    done = run_cli("inspect", case("odd_names"), "-p", "cpu", "--json", "-o", tmp_path / "report.json")
    report = json.loads(done.stdout)

    assert done.returncode == 0
    assert done.stdout.isascii()
    assert report == json.loads((tmp_path / "report.json").read_text())
    assert report["format"] == 1
    assert report["model"]["sha256"] == hashlib.sha256(case("odd_names").read_bytes()).hexdigest()
    assert report["model"]["flops"] > 0
    (run,) = report["runs"]
    assert (run["provider"], run["evidence"], run["error"], run["causes"]) == ("cpu", "hardware", None, [])
    assert set(run["nodes"][0]) >= {"id", "name", "op_type", "graph", "device", "path", "cause"}
    assert not {"passes", "timing", "accuracy"} & set(run)


@pytest.mark.provider("webgpu")
def test_names_stay_text_in_the_terminal():
    done = run_cli("inspect", case("odd_names"), "-p", "webgpu")
    nodes = json.loads(run_cli("inspect", case("odd_names"), "-p", "webgpu", "--json").stdout)["runs"][0]["nodes"]
    for node in (each for each in nodes if each["path"] == "fallback"):
        assert node["name"].replace("\n", "\\n") in done.stdout


def test_provider_failure_exits_3_and_still_writes_the_report(tmp_path):
    done = run_cli("inspect", case("custom_op"), "-p", "cpu", "-o", tmp_path / "report.json")
    assert done.returncode == 3
    assert json.loads((tmp_path / "report.json").read_text())["runs"][0]["error"]["stage"] == "load"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.onnx", "-p", "cpu"], "absent.onnx"),
        ([case("clean_cnn"), "-p", "abacus"], "no provider called 'abacus'"),
        ([case("clean_cnn"), "-p", "cpu@nowhere"], "nowhere"),
        ([case("clean_cnn"), "-p", "qnn", "--option", "chip=z80"], "x-elite"),
        ([case("dynamic_batch"), "-p", "cpu", "--dim", "batch=many"], "NAME=N"),
        ([case("dynamic_batch"), "-p", "cpu", "--dim", "bach=1"], "Did you mean batch"),
        ([case("clean_cnn"), "-p", "cpu", "-o", "report.docx"], ".json"),
        ([case("clean_cnn"), "-p", "cpu", "--timeout", "0"], "--timeout"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, message):
    done = run_cli("inspect", *arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from onnxscope.app.main import build_cli; build_cli();"
        "print({'numpy', 'onnx', 'pydantic', 'PySide6', 'networkx', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "set()"


def test_a_misspelt_command_is_not_taken_for_a_model():
    done = run_cli("insepct", case("clean_cnn"))
    assert done.returncode == 2
    assert "'insepct' is neither a file nor a command" in done.stderr


def test_a_misspelt_option_is_pointed_out():
    done = run_cli("inspect", case("clean_cnn"), "-p", "cpu", "--option", "adaptor=x", "--option", "session.x=1")
    assert done.stdout.count("may be ignored") == 1
    assert "did you mean adapter?" in done.stdout
