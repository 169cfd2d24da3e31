import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnxscope.model.errors import InputError
from onnxscope.report.document import FORMAT
from onnxscope.report.exports import bundle, formats
from onnxscope.report.storage import is_report, load_report, report_json, report_schema
from onnxscope.workflows.exporting import export
from support import is_within

SAMPLES = Path(__file__).parent.parent / "formats"
SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"
SAVED = sorted(SAMPLES.glob("report-*.json"))


def test_every_format_has_a_sample():
    assert {json.loads(path.read_text())["format"] for path in SAVED} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saved_sample_opens_whole(path):
    assert is_within(json.loads(path.read_text()), json.loads(report_json(load_report(path))))


def test_published_schema_is_current_and_fits_real_reports(hostile_report):
    schema = json.loads(SCHEMA.read_text())
    assert schema == report_schema(), "Run scripts/write_schema.py"
    for text in (report_json(hostile_report), *(path.read_text() for path in SAVED)):
        jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_report_opens_however_a_shell_saved_it(hostile_report, tmp_path, encoding):
    (tmp_path / "r.json").write_text(report_json(hostile_report) + "\r\n", encoding=encoding)
    assert report_json(load_report(tmp_path / "r.json")) == report_json(hostile_report)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short|not JSON"),
        (lambda text: text.replace('"format":1', '"format":99', 1), "newer onnxscope"),
        (lambda text: text.replace('"op_type":"Tanh"', '"op_type":7'), "op_type"),
        (lambda text: text.replace('"nodes":["n2"]', '"nodes":["n77"]'), "not in the graph"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "{}", "no format number"),
        (lambda text: "[]", "profile"),
    ],
)
def test_damaged_report_gets_a_message(hostile_report, tmp_path, damage, message):
    (tmp_path / "r.json").write_text(damage(report_json(hostile_report)))
    with pytest.raises(InputError, match=message):
        load_report(tmp_path / "r.json")


def test_full_disk_leaves_the_earlier_report_whole(hostile_report, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "r.json").write_text("earlier")
    monkeypatch.setattr("os.fsync", no_space)
    with pytest.raises(InputError, match="No space left"):
        export(hostile_report, tmp_path / "r.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.json", "earlier")]


ODD_VALUES = [None, "", "n1", "n999", "main", -1, 0, 2**70, 1e308, "NaN", [], ["n0"], {}, True]


@settings(derandomize=True, max_examples=120, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(SAVED or [None]), st.randoms(use_true_random=False))
def test_any_change_to_a_report_is_refused_or_harmless(tmp_path, sample, random):
    holder = data = json.loads(sample.read_text())
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.93):
            break
        holder = holder[key]
    holder[key] = random.choice(ODD_VALUES)
    (tmp_path / "r.json").write_text(json.dumps(data))
    try:
        report = load_report(tmp_path / "r.json")
        outputs = [form.render(report) for form in formats() if form.suffix in (".html", ".md", ".csv")]
    except InputError as error:
        outputs = [str(error)]
    assert all(outputs)


def test_a_bundle_opens_as_its_report(hostile_report, tmp_path):
    path = tmp_path / "bug.zip"
    path.write_bytes(bundle.render(hostile_report))
    assert is_report(path)
    assert load_report(path).runs[0].nodes == hostile_report.runs[0].nodes

    content = bytearray(path.read_bytes())
    content[content.index(b"report.json") + 40] ^= 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_report(path)

    path.write_bytes(content[:100])
    assert not is_report(path)
