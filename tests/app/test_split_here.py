from onnxscope.app.window.state import Selection
from PySide6.QtWidgets import QFileDialog
from support import write_model
from window_support import notices, open_model, settle


def test_split_here_writes_and_opens_the_parts(qtbot, window, tmp_path):
    path = write_model(tmp_path / "m.onnx", "m (float[2] x) => (float[2] y) { a = Sin(x) y = Neg(a) }")
    open_model(qtbot, window, path)

    commands = (each for hook in window.hooks.graph_menu for each in hook(Selection(("n1",))))
    next(each for each in commands if each.text == "Split here…").run()
    window.findChild(QFileDialog).fileSelected.emit(str(tmp_path))
    settle(qtbot, window)

    assert "Wrote 2 parts" in notices(window)
    assert (tmp_path / "m.part2.onnx").exists()
    assert [each.name for each in window.controller.tabs.documents] == ["m.onnx", "m.part1.onnx", "m.part2.onnx"]
    assert window.state.report.model.name == "m.part1.onnx"
