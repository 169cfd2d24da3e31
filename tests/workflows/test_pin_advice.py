"""A pin is never offered without saying which sizes are guesses, and which belong to a cache that grows."""

import json
import runpy
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from model_support import parse, saved
from onnxscope.model.graph import FreeDimension, ModelFault, ModelInfo
from onnxscope.model.pinning import offered_pins, pin_flags
from onnxscope.report.exports.terminal import print_report
from onnxscope.report.sections import fix as fix_section
from onnxscope.report.sections import placement
from onnxscope.report.sections.blocks import Sentence
from onnxscope.workflows.accuracy import check_outputs
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request

DECODER = """g (float[1, 1, 8] x, float[1, past, 8] past_key, float[1, states, 8] encoder_hidden_states)
        => (y, present) {
    key = MatMul(x, w)  present = Concat <axis = 1> (past_key, key)
    all = Concat <axis = 1> (present, encoder_hidden_states)  mixed = MatMul(all, w)  y = Softmax(mixed)
}"""
ENCODER = "g (float[1, 3, h, w] pixel_values) => (y) { c = Conv(pixel_values, k) y = Relu(c) }"
GROWS = "`past` grows with every step"


@pytest.fixture
def decoder(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "whisper", "max_source_positions": 150}))
    return saved(tmp_path, parse(DECODER, w=(8, 8)))


def said(sections):
    return [block.text for section in sections for block in section.blocks if isinstance(block, Sentence)]


def test_the_verdict_and_its_cause_warn_before_the_command(decoder):
    report = inspect(Request(decoder, ["dml-predicted"]))
    run = report.runs[0]
    assert run.verdict.pin == {"past": 127, "states": 150}
    assert run.verdict.pin_caution.startswith("`past` = 127 is a guess.") and GROWS in run.verdict.pin_caution
    assert GROWS in run.causes[0].advice
    lines = said(placement.for_run(report, run))
    after_caution = lines[lines.index(run.verdict.pin_caution) + 1]
    assert after_caution == "If these sizes suit you, try: --dim past=127 --dim states=150"


def test_fix_pins_a_cache_only_when_it_is_told_to_and_then_warns(decoder):
    report, pins = fix(Request(decoder, ["dml-predicted"])), {"past": 127, "states": 150}
    assert (report.fix.steps, report.fix.offers) == ([], [])

    report = fix(Request(decoder, ["dml-predicted"], pins))
    assert report.fix.caution.startswith(GROWS) and report.fix.text.endswith(report.fix.caution)
    assert next(fix_section.for_report(report)).blocks[0].tone == "warning"
    assert GROWS in inspect(Request(decoder, ["dml-predicted"], pins)).runs[0].verdict.pin_caution


def test_a_size_that_a_repair_has_freed_is_offered_as_a_guess(tmp_path):
    text = """g (float[batch, 2, 4] x) => (float[batch, 8] y) {
        shape = Constant <value = int64[2] {1, 8}> ()  r = Relu(x)  flat = Reshape(r, shape)  y = MatMul(flat, w)
    }"""
    report = fix(Request(saved(tmp_path, parse(text, w=(8, 8))), ["dml-predicted"]))
    assert [each.source for each in report.model.dimensions] == ["derived"]
    assert report.fix.offers[0].caution.startswith("`batch` = 1 is a guess.")


def test_sizes_at_which_the_model_cannot_work_are_not_offered():
    model = ModelInfo("m", dimensions=[FreeDimension("batch", 4)])
    assert offered_pins(replace(model, faults=[ModelFault("any", "Harmless here.")])) == {"batch": 4}
    assert offered_pins(replace(model, faults=[ModelFault("any", "It breaks.", breaks_run=True)])) == {}
    assert offered_pins(replace(model, warnings=["The inputs do not fit."])) == {}


def test_a_dimensions_name_stays_text_in_the_command():
    assert shlex.split(pin_flags({"a; rm b": 1, "x:0": 2})) == ["--dim", "a; rm b=1", "--dim", "x:0=2"]


def test_the_first_advice_leaves_a_working_model_or_warns(decoder, tmp_path):
    follow = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "first_advice.py"))["follow_first_advice"]
    result = follow(decoder, "dml-predicted", [{"past": past, "states": 150} for past in (4, 5)])
    assert (result.runs, result.warned) == (False, True)

    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 40, "width": 24}}))
    result = follow(saved(tmp_path, parse(ENCODER, k=(4, 3, 3, 3))), "dml-predicted", [{"h": 40, "w": 24}])
    assert (result.advice, result.runs, result.warned) == ("pin to 40 × 24", True, False)


def test_several_targets_give_the_advice_once_even_if_one_has_more_to_tell(decoder, capsys):
    report = check_outputs(Request(decoder, ["dml-predicted", "cpu"]))
    report.runs[1].verdict = report.runs[0].verdict
    print_report(report)
    printed = capsys.readouterr().out
    assert "CPU (cpu)" in printed
    assert (printed.count("--dim past=127"), printed.count("is a guess.")) == (1, 1)
