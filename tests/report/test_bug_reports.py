"""An issue and a page as their receiver gets them: read the top, paste the script, and see the fault."""

import io
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape

import numpy as np
import onnx
import pytest
import rig
from markdown_it import MarkdownIt
from onnxscope.diagram.painting.colouring import Colouring
from onnxscope.diagram.palette import LIGHT
from onnxscope.model.graph import ModelFault
from onnxscope.report.exports import bundle, html, markdown, png, svg
from onnxscope.runtime.results import Failure
from onnxscope.workflows import api
from onnxscope.workflows.exporting import export, gather_evidence, issue_text
from onnxscope.workflows.profiling import profile
from onnxscope.workflows.request import Observer, Request
from PIL import Image, ImageColor
from support import HOSTILE_NAMES, case, case_inputs, write_model


def script_of(issue):
    (code,) = (token.content for token in MarkdownIt().parse(issue) if token.info == "python")
    return code


def pasted(script, folder, python=sys.executable):
    """All that it prints, run in a folder that has nothing else."""
    (folder := folder / "receiver").mkdir(exist_ok=True)
    (folder / "pasted.py").write_text(script)
    done = subprocess.run([python, "pasted.py"], cwd=folder, capture_output=True)
    return (done.stdout + done.stderr).replace(b"\0", b"").decode(errors="replace")


def filed(path, provider, command=api.inspect, inputs=()):
    request = Request(path, [provider], inputs=list(inputs))
    return issue_text(command(request), request)


def as_read(issue):
    return unescape(re.sub("<[^>]+>", "", MarkdownIt("commonmark").enable("table").render(issue)))


@pytest.fixture(scope="module")
def wrong_clip():
    request = Request(case("old_opset"), ["qnn"])
    return gather_evidence(profile(request, seconds=0.05), request, Observer())[0]


@pytest.mark.provider("qnn")
def test_a_wrong_answer_leads_with_its_node_and_the_values_that_its_script_prints(wrong_clip, tmp_path):
    issue = markdown.render(wrong_clip)
    assert issue.startswith("# Clip-6 (float32) gives wrong results on Qualcomm NPU\n")
    lead = as_read(issue.partition("<details>")[0])
    assert all(fact in lead for fact in ("max=6.0, min=0.0", "ai.onnx 7", "float32", "1 × 4 × 8 × 8"))
    printed = pasted(script_of(issue), tmp_path)
    (output,) = wrong_clip.reduction.wrong_outputs
    assert float(output.elements[0].expected) == 0 and float(output.elements[0].actual) < -1
    for each in output.elements:
        assert f"{each.index}\n{each.expected}\n{each.actual}" in lead
        assert f"{each.index}: expected {each.expected}, actual {each.actual}" in printed
    page = html.render(wrong_clip)
    assert (
        unescape(re.search('<pre class="python">(.*?)</pre>', page, re.DOTALL)[1]).strip() == script_of(issue).strip()
    )


@pytest.mark.provider("qnn")
@pytest.mark.parametrize("form", [markdown, html])
def test_the_verdict_is_said_once_and_an_emulators_times_never(wrong_clip, form):
    text = form.render(wrong_clip)
    assert wrong_clip.runs[0].timing.emulated
    assert text.count("Wrong answer in") == text.count("which rounding does not explain") == 1
    assert not re.search(r"\d [µm]s\b|Timeline|Latency", text)


@pytest.mark.provider("qnn")
def test_pictures_draw_the_wrong_node_as_faulty(wrong_clip):
    fill = Colouring.marked(LIGHT.swatch("npu", "fast"), "wrong", LIGHT).fill
    assert re.search(f'fill="{fill}"[^>]*><title>clip</title>', svg.render(wrong_clip))
    image = Image.open(io.BytesIO(png.render(wrong_clip)))
    assert ImageColor.getrgb(fill) in {colour for _, colour in image.getcolors(2**24)}


def test_the_page_of_a_large_model_has_a_close_up_of_a_node_inside_a_loop():
    report = api.inspect(Request(case("loop_fallback"), ["cpu"]))
    inner = next(node for node in report.graph.nodes if node.op_type == "Shrink")
    report.graph.nodes += [replace(report.graph.nodes[0], id=f"n{100 + each}", outputs=[]) for each in range(10)]
    report.graph = replace(report.graph)
    report.runs[0].error = Failure("run", "It failed.", inner.id)
    close_up = html.render(report).partition("Around the node")[2].partition("</svg>")[0]
    assert ">failed</text>" in close_up and ">Shrink</text>" in close_up and ">Loop</text>" not in close_up


def test_pictures_mark_a_fault_of_the_file(hostile_report):
    report = hostile_report.model_copy(deep=True)
    report.model.faults = [ModelFault("made-up", "It is faulty.", ["n2"])]
    assert ">file fault</text>" in svg.render(report)


@pytest.mark.provider("webgpu")
def test_a_failure_of_a_large_node_is_still_pasted_whole(tmp_path):
    """A megabyte of input, which fits only because its random values repeat."""
    text = """g (float[1, 4, 16, 64, 64] x) => (float[1, 4, 16, 64, 64] y) <float[4, 1, 1, 1, 1] w = {1, 2, 3, 4}> {
        a = Conv<group = 4>(x, w) y = Relu(a) }"""
    issue = filed(write_model(tmp_path / "m.onnx", text), "webgpu", api.check)
    assert issue.startswith("# Conv-") and "grouped convolution" in issue.partition("\n")[0] and len(issue) < 12_000
    assert "does not support grouped convolution" in pasted(script_of(issue), tmp_path)


@pytest.mark.provider("qnn")
def test_a_fallback_leads_with_the_providers_own_words(tmp_path):
    issue = filed(case("attribute_value"), "qnn")
    lead = as_read(issue.partition("<details>")[0])
    assert "with mode=wrap falls back" in lead and "Pad mode only support constant" in lead
    assert "[0, 0, 0, 1, 0, 0, 0, 1]" in lead
    assert "CPUExecutionProvider has ['Pad']" in pasted(script_of(issue), tmp_path)


@pytest.mark.rig
def test_real_directml_shows_what_was_predicted(tmp_path):
    python = sys.executable if sys.platform == "win32" and rig.dml() else rig.winpy()
    predicted = filed(case("opset_gap"), "dml-predicted")
    assert "CPUExecutionProvider has ['GridSample']" in pasted(script_of(predicted), tmp_path, python)


def test_without_a_reduction_the_node_leads_and_the_script_takes_the_model(tmp_path):
    path = tmp_path / "a'b`c.onnx"
    model = onnx.load(case("index_out_of_range"))
    model.graph.node[0].name = HOSTILE_NAMES[0]
    onnx.save(model, path)
    issue = issue_text(api.check(Request(path, ["cpu"], inputs=case_inputs("index_out_of_range"))))
    assert issue.startswith("# Gather-13 (float32) fails while running on CPU: indices element out of data bounds\n")
    assert all(fact in as_read(issue) for fact in (HOSTILE_NAMES[0], "10 × 8", "has not been reduced", "-o bug.zip"))
    assert "is not here" in pasted(script_of(issue), tmp_path)
    path.rename(tmp_path / "receiver" / path.name)
    assert "differs from the CPU by up to 0" in pasted(script_of(issue), tmp_path)


def test_the_users_own_values_are_quoted_only_when_shared(tmp_path):
    """An integer division by zero, which no random divisor shows."""
    path = write_model(tmp_path / "m.onnx", "g (int64[2] a, int64[2] b) => (int64[2] y) { y = Div(a, b) }")
    np.savez(tmp_path / "in.npz", a=np.array([4111111111, 5]), b=np.array([4222222222, 0]))
    request = Request(path, ["cpu"], inputs=[str(tmp_path / "in.npz")])
    report = api.check(request)
    export(report, tmp_path / "page.html", request)
    report = gather_evidence(report, request, Observer())[0]
    private, shared = (bundle.entries(report, "", each)[0].content.decode() for each in (False, True))
    for text in (private, (tmp_path / "page.html").read_text("utf-8")):
        assert "--share-values" in text and "4111111111" not in text and "b64decode" not in text
    assert "4111111111" in shared and "b64decode" in shared


def test_the_page_of_a_mere_fallback_does_not_wait_for_a_reduced_model(tmp_path):
    class Stages(Observer):
        def progress(self, stage, fraction=None):
            stages.append(stage)

    request, stages = Request(case("opset_gap"), ["dml-predicted"]), []
    report = api.inspect(request)
    export(report, tmp_path / "page.html", request, Stages())
    assert not stages and "falls back from" in (tmp_path / "page.html").read_text("utf-8")
    export(report, tmp_path / "issue.md", request, Stages())
    assert stages
