import pytest
from onnxscope.app.window.state import Selection
from onnxscope.report.storage import load_report
from onnxscope.widgets.popovers import ComparisonChooser
from onnxscope.workflows.comparing import compare
from onnxscope.workflows.exporting import export
from onnxscope.workflows.request import Request
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QTextDocumentFragment
from PySide6.QtWidgets import QFileDialog
from support import case
from window_support import button, drop, notices, open_model, settle, window  # noqa: F401


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("compared") / "odd.json"
    export(compare(Request(case("odd_names"), ["cpu", "qnn"]), seconds=0.05), path)
    return path


@pytest.fixture
def view(window, saved):  # noqa: F811
    window.state.reset(saved, False, window.state.request)
    window.state.show(load_report(saved))
    assert window.page == "compare"
    return window.show_page("compare")


@pytest.mark.provider("qnn")
def test_the_table_filters_to_differences_and_keeps_names_as_text(window, view):  # noqa: F811
    model, nodes = view.nodes.model, window.state.graph.nodes
    assert [row.op_type for row in model.rows] == ["Shrink", "Shrink"]
    view.nodes.only_differences.setChecked(False)
    for row, node in enumerate(nodes):
        assert model.data(model.index(row, 0)) == window.state.graph.label(node.id)
        tip = QTextDocumentFragment.fromHtml(model.data(model.index(row, 0), Qt.ItemDataRole.ToolTipRole))
        assert tip.toPlainText() == window.state.graph.label(node.id)
    view.nodes.search.setText("shrink")
    assert model.rowCount() == 2


@pytest.mark.provider("qnn")
def test_selection_and_scale_are_shared(window, view):  # noqa: F811
    view.nodes.table.selectRow(0)
    node = view.nodes.model.rows[0].cells[0].node
    assert window.state.selection == Selection((node,))
    assert [pane.view.selected_nodes for pane in view.graphs.panes] == [[node], [node]]
    view.tabs.setCurrentWidget(view.timelines)
    first, second = view.timelines.plots
    assert first.visible_range() == second.visible_range()
    second.set_visible_range(0.25, 0.5)
    assert first.visible_range() == (0.25, 0.5)
    view.summary.cellClicked.emit(1, 0)
    assert window.state.run.provider == "qnn"


@pytest.mark.provider("qnn")
def test_dropping_two_reports_compares_them(qtbot, window, saved, tmp_path):  # noqa: F811
    (tmp_path / "later.json").write_bytes(saved.read_bytes())
    drop(window, saved, tmp_path / "later.json")
    settle(qtbot, window)
    assert window.show_page("compare").summary.rowCount() == 4


@pytest.mark.provider("qnn")
def test_the_compare_button_finds_a_wrong_answer_and_colours_by_error(qtbot, window):  # noqa: F811
    open_model(qtbot, window, case("old_opset"), "qnn")
    button(window, "Compare").click()
    chooser = window.findChild(ComparisonChooser)
    chooser.variants.setText("qnn cpu")
    chooser.accept()
    settle(qtbot, window)
    assert window.page == "compare"
    assert {entry.provider: entry.accuracy for entry in window.state.report.comparison.entries}["qnn"] == "differs"
    qtbot.waitUntil(lambda: button(window.verdict, "Show the node") is not None)
    button(window.verdict, "Show the node").click()
    assert window.state.graph.label(window.state.selection.nodes[0]) == "clip"
    button(window.verdict, "Colour by error").click()
    assert (window.page, window.graph.colour_mode) == ("graph", "error")


@pytest.mark.provider("qnn")
def test_an_open_model_is_compared_with_a_saved_report(qtbot, window, saved):  # noqa: F811
    open_model(qtbot, window, case("odd_names"), "cpu")
    next(each for each in window.findChildren(QAction) if each.text().startswith("Compare with")).trigger()
    window.findChild(QFileDialog).filesSelected.emit([str(saved)])
    settle(qtbot, window)
    assert (window.page, window.show_page("compare").summary.rowCount()) == ("compare", 3)
    assert (len(window.state.report.runs), window.state.has_model, notices(window)) == (1, True, "")
