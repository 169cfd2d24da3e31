"""Copying from tables and findings."""

import csv
import io

from onnxscope.report.sections.placement import share_of_run
from onnxscope.resources.samples import SAMPLES_FOLDER
from onnxscope.widgets.copying import TableCopying, as_markdown
from onnxscope.widgets.findings_panel import FindingsPanel
from onnxscope.widgets.parts import sentence_html
from onnxscope.widgets.row_table import RowModel, RowTable
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel, QTreeWidget, QTreeWidgetItem
from support import write_model
from window_support import choose, open_model

CONTROL = Qt.KeyboardModifier.ControlModifier
ROWS = [["=cmd|' /C calc'!A0", "-0.5"], ["plain", "2"], ['"=1+1"', "-1+A1"], ["a\tb;@c", "1e-07"]]


class Texts(RowModel):
    def data(self, index, role=Qt.ItemDataRole.DisplayRole):
        return self.rows[index.row()][index.column()] if role == Qt.ItemDataRole.DisplayRole else None


def pasted():
    return list(csv.reader(io.StringIO(QApplication.clipboard().text()), "excel-tab"))


def test_rows_are_copied_with_titles_and_text_stays_text(qtbot):
    qtbot.addWidget(table := RowTable(Texts(["Name", "Value"], ROWS)))
    table.mark([0, 2, 3])
    qtbot.keyClick(table, Qt.Key.Key_C, CONTROL)
    assert pasted() == [["Name", "Value"], ["'" + ROWS[0][0], "-0.5"], ['"=1+1"', "'-1+A1"], ["a b;'@c", "1e-07"]]
    choose(table.viewport(), "Copy all")
    assert len(pasted()) == 5
    table.mark([0])
    choose(table.viewport(), "Copy as Markdown")
    assert QApplication.clipboard().text() == "| Name | Value |\n| --- | --- |\n| =cmd\\|' /C calc'\\!A0 | -0.5 |\n"
    table.copying.most_cells = 4
    table.copying.copy(everything=True)
    assert len(pasted()) == 3


def test_a_tree_is_copied_with_its_folded_rows(qtbot):
    qtbot.addWidget(tree := QTreeWidget())
    tree.setHeaderLabels(["Pass", "Nodes"])
    child = QTreeWidgetItem(QTreeWidgetItem(tree, ["Fusions", "3"]), ["Gelu", "2"])
    copier = TableCopying(tree)
    copier.copy()
    assert pasted() == [["Pass", "Nodes"], ["Fusions", "3"], ["Gelu", "2"]]
    child.setSelected(True)
    copier.copy(as_markdown)
    assert QApplication.clipboard().text().splitlines()[2:] == ["| Gelu | 2 |"]


def test_findings_are_copied_and_lead_to_the_graph(qtbot, window):
    open_model(qtbot, window, SAMPLES_FOLDER / "frame_warp.onnx", "dml-predicted")
    panel, cause = window.findChild(FindingsPanel), window.state.run.causes[0]
    qtbot.waitUntil(lambda: any(card.content.text == cause.text for card in panel.cards))
    assert share_of_run(window.state.run)[1] in [label.text() for label in panel.findChildren(QLabel)]
    card = next(card for card in panel.cards if card.content.text == cause.text)
    qtbot.keyClick(card, Qt.Key.Key_C, CONTROL)
    text = QApplication.clipboard().text()
    assert text.splitlines()[:2] == [card.content.title, cause.text]
    assert window.state.graph.label(cause.nodes[0]) in text
    qtbot.keyClick(card, Qt.Key.Key_C, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert QApplication.clipboard().text().startswith(f"**{card.content.title}**\n\n")
    choose(card, "Copy all")
    assert all(each.text in QApplication.clipboard().text() for each in window.state.run.causes)
    choose(card, "Show in the graph")
    assert window.graph.view.selected_nodes == cause.nodes


def test_with_no_findings_the_panel_gives_the_verdict(qtbot, window, tmp_path):
    open_model(qtbot, window, write_model(tmp_path / "m.onnx", "g (float[4] x) => (float[4] y) { y = Relu(x) }"))
    labels = window.findChild(FindingsPanel).findChildren(QLabel)
    shown = [label.text() for label in labels if label.isVisibleTo(label.parentWidget())]
    assert shown == [sentence_html(window.state.run.verdict.text)]
