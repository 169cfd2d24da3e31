import json
import subprocess
import sys

import pytest
from onnxscope.report.sections.folder import folder_sections
from onnxscope.resources.samples import SAMPLES_FOLDER, generate, samples
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from PySide6.QtGui import QImage
from support import case, run_cli


def test_screenshot_and_timings(home, tmp_path):
    done = run_cli(case("clean_cnn"), "-p", "cpu", "--screenshot", tmp_path / "window.png", "--timings")
    assert done.returncode == 0, done.stderr
    timings = json.loads(done.stdout)
    assert 0 < timings["graph_s"] <= timings["coloured_s"]
    assert QImage(str(tmp_path / "window.png")).width() > 600
    assert not (home / "settings.json").exists() and not (home / "workspace").exists()


def test_unreadable_input_ends_an_unattended_window_with_status_2(home, tmp_path):
    (tmp_path / "empty.onnx").touch()
    done = run_cli(tmp_path / "empty.onnx", "-p", "cpu", "--timings")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is empty" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_points_to_the_command_line(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    done = run_cli()
    assert done.returncode == 2
    assert "onnxscope inspect" in done.stderr


def test_the_window_starts_without_heavy_libraries(home):
    script = """
import sys
from PySide6.QtWidgets import QApplication
from onnxscope.app.window.main_window import MainWindow
application = QApplication([])
window = MainWindow()
window.show()
application.processEvents()
print(*{"onnx", "onnxruntime", "pyqtgraph", "networkx", "jinja2"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr


def test_every_generated_model_is_a_listed_sample():
    assert all(sample.path.exists() for sample in samples())
    assert {f"{make.__name__}.onnx" for make in generate.MODELS} <= {sample.file for sample in samples()}


@pytest.mark.parametrize(
    ("name", "provider", "code"),
    [
        pytest.param(name, provider, code, marks=pytest.mark.provider(provider))
        for name, provider, code in (
            ("text_encoder", "qnn", "dynamic-shape"),
            ("upscaler", "webgpu", "no-kernel"),
            ("frame_warp", "webgpu", "opset"),
            ("int8_classifier", "webgpu", "no-kernel"),
        )
    ],
)
def test_samples_show_their_lessons(name, provider, code):
    assert inspect(Request(SAMPLES_FOLDER / f"{name}.onnx", [provider])).runs[0].causes[0].code == code


def test_the_sample_folder_does_not_load_for_one_node():
    report = inspect(Request(SAMPLES_FOLDER / "language_model", ["dml-predicted"]))
    assert ["will not load" in run.verdict.text and len(run.causes[0].nodes) for run in report.runs] == [1, 1]
    assert [row[0] for row in folder_sections(report)[-1].blocks[0].rows] == ["decoder, both phases"]


def test_a_qt_that_cannot_start_is_a_message_and_not_an_abort(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-platform")
    done = run_cli()
    assert done.returncode == 2
    assert "The window cannot be opened" in done.stderr


@pytest.mark.parametrize("provider", ["cpu@removed", "removed-plugin", "migraphx"])
def test_a_provider_whose_runtime_was_removed_is_not_chosen_again(home, qtbot, provider):
    from onnxscope.app.settings import Settings
    from onnxscope.app.window.main_window import MainWindow

    Settings(provider=provider).save()
    qtbot.addWidget(window := MainWindow())
    assert window.state.provider == ""
    window.devices.show(([], "cpu"))
    assert window.state.provider == "cpu"
    window.runner.shut_down()
