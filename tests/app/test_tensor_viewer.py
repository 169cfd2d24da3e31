"""The tensor viewer in the window."""

import json
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxscope.app.jobs import tasks
from onnxscope.profiler.tensors.files import ArrayFolder, layer_of, part_of
from onnxscope.profiler.tensors.results import TensorValues
from onnxscope.report.exports import markdown
from onnxscope.report.privacy import Cleaner, promise
from onnxscope.widgets.details_panel import DetailsPanel
from onnxscope.widgets.graph.canvas import Hit
from onnxscope.widgets.tensor import slicing, table
from onnxscope.widgets.tensor.colours import NAN
from onnxscope.widgets.tensor.view import HEAT_MAP, IMAGE, VALUES, TensorView
from onnxscope.workflows.exporting import export
from PySide6.QtWidgets import QApplication, QFileDialog
from window_support import PATIENCE_MS, button, open_model, settle

W = np.random.default_rng(0).standard_normal((2, 3, 20, 30), np.float32)


@pytest.fixture
def view(qtbot):
    qtbot.addWidget(made := TensorView())
    made.resize(900, 600)
    made.show()
    return made


def present(qtbot, view, folder, *values):
    arrays = ArrayFolder(folder)
    layers = [layer_of("Title", arrays.write(np.asarray(each))) for each in values]
    view.show_sentence("", "")
    view.show_values(
        TensorValues("name", "Kind", arrays.compared("", *layers) if layers[1:] else [part_of("", *layers)])
    )
    qtbot.waitUntil(lambda: not view.is_busy)


def test_the_worst_element_is_found_in_every_pane(qtbot, view, tmp_path):
    actual = W.copy()
    actual[1, 2, 17, 5] += 3
    present(qtbot, view, tmp_path, W, actual)
    view.modes.setCurrentIndex(VALUES)
    button(view, "Go to the worst").click()
    assert {axis: box.value() for axis, box in view.slicer.axes.items()} == {0: 1, 1: 2}
    shown = [np.float32(pane.table.currentIndex().data()) for pane in view.panes]
    assert shown == [W[1, 2, 17, 5], actual[1, 2, 17, 5], pytest.approx(3)]
    view.panes[0].table.copying.copy()
    assert QApplication.clipboard().text() == f"\t5\n17\t{W[1, 2, 17, 5]!s}\n"
    view.slicer.axes[1].setValue(0)
    assert view.readout.text().startswith("[1, 0, 17, 5]")
    view.modes.setCurrentIndex(IMAGE)
    qtbot.waitUntil(lambda: not view.is_busy)
    np.testing.assert_allclose(
        view.panes[0].picture.drawn.pixels[..., :3], (W[1].transpose(1, 2, 0) - W.min()) / np.ptp(W) * 255, atol=1.01
    )


def test_one_nan_survives_shrinking_and_zooming_refines(qtbot, view, tmp_path):
    array = np.zeros((1500, 2000), np.float16)
    array[1234, 777] = np.nan
    present(qtbot, view, tmp_path, array)
    picture = view.panes[0].picture
    assert view.modes.currentIndex() == HEAT_MAP
    assert picture.drawn.pixels.shape[0] < 500
    assert (picture.drawn.pixels[..., :3] == [*bytes.fromhex(NAN[1:])]).all(-1).sum() == 1
    view.go_to_worst()
    qtbot.waitUntil(lambda: not view.is_busy)
    assert picture.drawn.rings == [(777.5, 1234.5, NAN)]
    assert "NaN" in view.readout.text()


def test_a_long_table_comes_a_page_at_a_time(qtbot, view, tmp_path, monkeypatch):
    for module in (table, slicing):
        monkeypatch.setattr(module, "PAGE", (100, 10))
    present(qtbot, view, tmp_path, np.arange(250))
    view.modes.setCurrentIndex(VALUES)
    view.go_to_worst()
    cells = view.panes[0].table
    assert (cells.model().rowCount(), cells.currentIndex().data()) == (50, "249")


@pytest.mark.parametrize(
    ("array", "first"),
    [
        (1.5, "1.5"),
        ([True], "True"),
        (["<b>a\n"], "<b>a\\n"),
        ([1j], "1j"),
        (np.zeros((0, 3)), None),
        (np.full(99, np.nan), "NaN"),
        (np.full((9, 9), 1e308) * [-1, *[1] * 8], "-1e+308"),
        (np.ones((3, 9, 9), bool), "True"),
    ],
)
def test_odd_tensors_can_be_shown_in_every_mode_that_is_offered(qtbot, view, tmp_path, array, first):
    present(qtbot, view, tmp_path, array)
    for mode in filter(view.modes.isTabVisible, (IMAGE, HEAT_MAP, VALUES)):
        view.modes.setCurrentIndex(mode)
        qtbot.waitUntil(lambda: not view.is_busy)
        view.grab()
    assert view.panes[0].table.model().index(0, 0).data() == first
    assert ("It is empty" in view.sentence.text()) == (first is None)


def test_a_weight_is_opened_saved_kept_and_seen_again_without_the_model(qtbot, window, tmp_path):
    text = '<ir_version: 10, opset_import: ["": 17]> g (float[30] x) => (float[2, 3, 20, 30] y) { y = Add(x, w) }'
    proto = onnx.parser.parse_model(text)
    proto.graph.initializer.append(numpy_helper.from_array(W, "w"))
    onnx.save(proto, path := tmp_path / "m.onnx")
    graph = open_model(qtbot, window, path).graph
    canvas, box = (
        window.graph.view.canvas,
        next(box for box in window.graph.view.scene.closed_boxes() if box.item.kind == "node"),
    )
    canvas.clicked.emit(Hit(box))
    canvas.double_clicked.emit(Hit(box))
    settle(qtbot, window)
    view = window.findChild(TensorView)
    assert (window.page, view.values.name, window.state.report.tensors) == ("tensor", "w", None)
    file = view.part.layers[0].file

    button(view, "Save as .npy").click()
    dialog = window.findChild(QFileDialog)
    dialog.fileSelected.emit(str(tmp_path / "w.npy"))
    dialog.reject()
    button(view, "Keep in the report").click()
    window.controller.analyse("Inspecting", tasks.inspect)
    settle(qtbot, window)
    report = window.state.report
    export(report, tmp_path / "r.json")
    window.controller.open(tmp_path / "r.json")
    settle(qtbot, window)
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), W)
    qtbot.waitUntil(lambda: not file.parent.exists(), timeout=PATIENCE_MS)

    qtbot.waitUntil(lambda: "Values kept in the report" in window.findChild(DetailsPanel).toPlainText())
    window.hooks.show_tensor(graph.nodes[0].inputs[1])
    settle(qtbot, window)
    np.testing.assert_array_equal(np.load(view.part.layers[0].file), W)
    file = view.part.layers[0].file
    window.pages.put_away("tensor")
    qtbot.waitUntil(lambda: not file.parent.exists(), timeout=PATIENCE_MS)
    window.hooks.show_tensor(graph.outputs[0])
    assert "only if they were kept" in view.sentence.text()

    secret = report.tensors[0].arrays[0].npy[200:260]
    export(report, tmp_path / "b.zip")
    assert "tensors" not in json.loads(zipfile.ZipFile(tmp_path / "b.zip").read("report.json"))
    assert secret not in markdown.render(report)
    assert secret in Cleaner(report).report(with_own_values=True).model_dump_json()
    assert "that you kept" in promise(report, with_own_values=True)
