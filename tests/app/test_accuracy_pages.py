import numpy as np
from onnxscope.widgets.comparison.question import ComparisonQuestion
from onnxscope.widgets.versions_panel import VersionsPanel
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFileDialog
from twin_models import detectors
from window_support import button, choose, notices, open_model, settle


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
    view.outputs.selectRow(0)
    choose(view.outputs.viewport(), "Show in the graph")
    assert (window.page, window.state.graph.tensors[window.state.selection.tensor].name) == ("graph", "y")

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
    choose(view.layers.viewport(), "Show in the graph")
    assert window.page == "graph" and window.state.graph.producer[tensor].id in window.state.selection.nodes


def test_a_stored_comparison_shows_the_values_of_the_models_that_were_compared(qtbot, window, restart, tmp_path):
    original, quantized = detectors(tmp_path)
    compared = original.read_bytes()
    open_model(qtbot, window, original, "cpu")
    window.hooks.compare_files([original, quantized])
    settle(qtbot, window)
    original.write_bytes(quantized.read_bytes())

    window, viewed = restart(window), []
    window.hooks.show_tensor = lambda *arguments: viewed.append(arguments)
    window.findChild(VersionsPanel).chosen.emit(window.state.document.comparisons[0])
    settle(qtbot, window)
    button(window.pages, "Show where").click()
    assert button(window.pages, "Samples and limit")
    button(window.pages, "Show the values").click()
    ((_, other, _, request),) = viewed
    assert (request.model.read_bytes(), other) == (compared, quantized)

    quantized.write_bytes(compared)
    window.findChild(VersionsPanel).chosen.emit(window.state.document.comparisons[0])
    button(window.pages, "Show where").click()
    assert not button(window.pages, "Show the values")


def test_two_exports_of_one_file_are_compared_under_the_names_of_their_versions(qtbot, window, tmp_path):
    original, quantized = detectors(tmp_path)
    open_model(qtbot, window, original, "dml-predicted")
    original.write_bytes(quantized.read_bytes())
    window.controller.reload()
    settle(qtbot, window)
    button(window, "Compare with the original").click()
    settle(qtbot, window)
    entries = window.state.document.comparisons[0].report.comparison.entries
    assert not notices(window)
    assert [each.label.partition(":")[0] for each in entries] == ["As opened", "Re-exported"]
