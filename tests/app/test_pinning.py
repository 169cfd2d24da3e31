"""Offers to pin guessed sizes lead to the dimension editor."""

from model_support import parse, saved
from onnxscope.widgets.dimension_editor import DimensionEditor
from onnxscope.widgets.improve.fix_view import FixView
from window_support import button, open_model, settle

DECODER = """g (float[batch, 1, 8] x, float[batch, past, width] past_key) => (y, present) {
    key = MatMul(x, w)  present = Concat <axis = 1> (past_key, key)  mixed = MatMul(present, w)  y = Softmax(mixed)
}"""


def test_an_offer_of_guesses_is_gone_over_in_the_editor_and_a_pinned_cache_is_warned_of(qtbot, window, tmp_path):
    open_model(qtbot, window, saved(tmp_path, parse(DECODER, w=(8, 8))), "dml-predicted")
    button(window.verdict, "Choose sizes").click()
    editor = window.findChild(DimensionEditor)
    origins = {name: label.text() for name, label in editor.origins.items()}
    assert origins == {"batch": "a guess", "past": "a guess, grows", "width": "the only size that fits"}
    assert editor.chosen(True) == {"batch": 1, "width": 8}

    editor.sizes["past"].setValue(9)
    button(editor, "Pin all").click()
    settle(qtbot, window)
    window.hooks.views["improve"]()
    settle(qtbot, window)
    view = window.findChild(FixView)
    assert "`past` to 9" in window.state.report.fix.steps[0].text
    assert view.banner.level == "warning" and "`past` grows with every step" in view.banner.text
