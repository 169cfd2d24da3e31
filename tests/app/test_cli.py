import hashlib
import json
import os
import re
import subprocess
import sys

import pytest
from onnxscope.runtime.logs import read_log
from support import case, run_cli, write_model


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
        "heavy = {'numpy', 'onnx', 'pydantic', 'PySide6', 'networkx', 'onnxruntime', 'onnxscope.model.graph'};"
        "print(heavy & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "set()"


def test_inspect_leaves_what_it_does_not_need_unloaded():
    """Importing is most of its time on a small model. `benchmarks/startup.py` shows what a change here costs."""
    script = "import atexit, sys; from onnxscope.app import main; atexit.register(lambda: print(*sys.modules))"
    command = [sys.executable, "-c", f"{script}; main.main()", "inspect", case("clean_cnn"), "-p", "cpu"]
    loaded = subprocess.check_output(command).splitlines()[-1].decode().split()
    ours = [name.removeprefix("onnxscope.") for name in loaded if name.startswith("onnxscope.")]
    for_other_commands = (
        "workflows.stages", "workflows.folders", "workflows.search", "workflows.profiling", "workflows.accuracy",
        "model.folders.", "compiler.rewrites.", "compiler.quantization.", "compiler.vendors.", "profiler.generation.",
        "runtime.remote", "diagram",
    )  # fmt: skip

    assert "onnx" in loaded
    assert not {"sympy", "networkx", "onnx_ir", "jinja2", "PIL", "PySide6", "onnxruntime", "rich"} & set(loaded)
    assert not [name for name in ours if name.startswith(for_other_commands) and not name.endswith(".results")]
    assert len(ours) <= 235, "Each takes most of a millisecond. Import from the workflow that needs it."


def test_the_worker_that_was_started_early_does_the_work():
    done = run_cli("inspect", case("clean_cnn"), "-p", "cpu", "-v")
    assert (done.returncode, done.stderr.count("Starting cpu in the runtime")) == (0, 1)


def test_a_worker_that_was_started_in_vain_leaves_nothing_behind(tmp_path):
    variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))
    done = run_cli("inspect", "absent.onnx", "-p", "cpu", "-v", env=variables)

    assert (done.returncode, done.stderr.count("Starting cpu in the runtime")) == (2, 1)
    assert list(tmp_path.iterdir()) == []


def test_a_misspelt_command_is_not_taken_for_a_model():
    done = run_cli("insepct", case("clean_cnn"))
    assert done.returncode == 2
    assert "'insepct' is neither a file nor a command" in done.stderr


def test_a_misspelt_option_is_pointed_out():
    done = run_cli("inspect", case("clean_cnn"), "-p", "cpu", "--option", "adaptor=x", "--option", "session.x=1")
    assert done.stdout.count("may be ignored") == 1
    assert "did you mean adapter?" in done.stdout


def test_help_lists_every_command_in_the_order_of_use():
    listed = re.findall(r"^  (\w+)  ", run_cli("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    assert listed == [
        "open", "inspect", "passes", "profile", "compare", "fix", "tune", "split", "quantize", "reduce", "check",
        "export", "providers", "runtimes",
    ]  # fmt: skip


@pytest.mark.parametrize("arguments", [["-v", "inspect"], ["inspect", "--verbose"]])
def test_verbose_prints_the_log_and_leaves_json_alone(home, arguments):
    done = run_cli(*arguments, case("clean_cnn"), "-p", "cpu", "--json")

    assert json.loads(done.stdout)["runs"][0]["error"] is None
    assert "Command: inspect" in done.stderr
    assert "Command: inspect" in (home / "onnxscope.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "command"), [(["providers", "remove", "absent"], "providers"), (["--timings"], "open")]
)
def test_verbose_works_on_verbs_and_on_the_window(arguments, command):
    quiet, verbose = run_cli(*arguments), run_cli(*arguments, "-v")

    assert f"Command: {command}" in verbose.stderr
    assert "Command:" not in quiet.stderr
    assert verbose.stderr.endswith(quiet.stderr)


def run_with_a_bug(**variables):
    script = "from onnxscope.app import main;main.build_cli = lambda only: 1 / 0;main.main()"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | variables)


def test_an_internal_error_leaves_its_traceback_in_the_log(home):
    done = run_with_a_bug()

    assert done.returncode == 1
    assert "internal error (ZeroDivisionError" in done.stderr
    assert str(home / "onnxscope.log") in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in (home / "onnxscope.log").read_text()
    assert "Traceback" in run_with_a_bug(ONNXSCOPE_DEBUG="1").stderr


def test_a_log_that_cannot_be_written_is_not_offered(tmp_path):
    (tmp_path / "file").touch()
    done = run_with_a_bug(ONNXSCOPE_HOME=str(tmp_path / "file"))
    assert done.stderr.strip().endswith("Please report it with what -v prints.")


def test_the_log_is_bounded_and_keeps_the_newest_lines(home):
    script = (
        "import logging; from onnxscope.runtime.logs import start_logging; start_logging()\n"
        "for n in range(300): logging.getLogger('onnxscope.test').warning('entry %d %s', n, 'x' * 30_000)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

    assert sum(path.stat().st_size for path in home.iterdir()) < 1_100_000
    assert "entry 299 " in read_log()
    assert "entry 0 " not in read_log()


def test_a_session_that_is_foreseen_not_to_load_has_the_status_of_a_failed_provider(tmp_path):
    text = "g (bfloat16[2] x) => (bfloat16[2] y) { y = Selu(x) }"
    done = run_cli("inspect", write_model(tmp_path / "m.onnx", text, 22), "-p", "dml-predicted", "--json")
    [run] = json.loads(done.stdout)["runs"]
    assert (done.returncode, run["error"]) == (3, None)
    assert "will-not-load" in {finding["code"] for finding in run["findings"]}
