import numpy as np
from onnxscope.widgets.comparison.question import ComparisonQuestion
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog
from twin_models import detectors
from window_support import button, notices, open_model, settle


def cells(table):
    model = table.model()
    return [[model.index(row, at).data() for at in range(model.columnCount())] for row in range(model.rowCount())]


def test_a_model_is_checked_against_the_cpu_and_then_against_another_on_samples(qtbot, window, tmp_path):
    original, quantized = detectors(tmp_path)
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "one.npy", np.random.default_rng(0).normal(size=(1, 8, 50)))
    open_model(qtbot, window, original, "cpu")
    window.show_page("accuracy")
    button(window.pages, "Check the outputs").click()
    settle(qtbot, window)
    view = window.show_page("accuracy")
    assert cells(view.outputs)[0][:2] == ["y", "match"]
    assert "against the CPU" in view.outputs.model().titles[2]
    view.layers.selectRow(0)
    assert window.state.graph.label(*window.state.selection.nodes) == "box_conv"

    opened, viewed = window.state.report, []
    window.hooks.show_tensor = lambda *arguments: viewed.append(arguments)
    next(each for each in window.findChildren(QAction) if each.text() == "Compare with…").trigger()
    window.findChild(QFileDialog).filesSelected.emit([str(quantized)])
    question = window.findChild(ComparisonQuestion)
    question.folder.setText(str(tmp_path / "data"))
    question.limit.setValue(2)
    question.accept()
    settle(qtbot, window)
    against = window.state.document.comparisons[0].report.comparison.entries[1].against_first
    assert (against.samples, against.max_error) == (1, 0.02)
    assert (window.page, window.state.report, notices(window)) == ("compare", opened, "")

    button(window.pages, "Show where").click()
    view = window.show_page("accuracy")
    assert [view.graph.graph.label(node) for node in view.graph.selected_nodes] == ["quantize_all"]
    assert [row[0] for row in cells(view.tabs.widget(1)) if row[-1] == "lost"] == ["4", "5", "6"]
    button(view, "Show the values").click()
    ((tensor, other, _, request),) = viewed
    assert (opened.graph.tensors[tensor].name, other, request.inputs) == (
        "y",
        quantized,
        [str(tmp_path / "data/one.npy")],
    )
