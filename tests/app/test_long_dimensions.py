"""Dimensions with names as long as exporters make them."""

from model_support import parse, saved
from onnxscope.widgets.details_panel import DetailsPanel
from PySide6.QtWidgets import QLabel
from window_support import button, open_model

DECODER = """g (float[1, decoder_sequence_length, 8] x, float[1, past_decoder_sequence_length, 8] past_key)
        => (y, present) {
    key = MatMul(x, w)  present = Concat <axis = 1> (past_key, key)  mixed = MatMul(present, w)  y = Softmax(mixed)
}"""


def test_the_banner_stays_short_and_each_size_has_its_own_lines(qtbot, window, tmp_path):
    window.resize(1280, 800)
    open_model(qtbot, window, saved(tmp_path, parse(DECODER, w=(8, 8))), "dml-predicted")

    def said():
        return " ".join(each.text() for each in window.verdict.findChildren(QLabel) if each.isVisible())

    assert "A pinned cache cannot grow" in said() and "grows with every step" not in said()
    button(window.verdict, "More").click()
    assert "grows with every step" in said()

    lines = window.findChild(DetailsPanel).toPlainText().replace("\u200b", "").splitlines()
    assert lines.count("Free sizes") == 1
    assert lines[lines.index("past_decoder_sequence_length") + 1] == "127 · a guess, grows"
