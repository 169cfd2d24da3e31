"""What many test files share."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser

CASES = Path(__file__).parent / "cases"
FOLDERS = Path(__file__).parent / "folders"
EXPECTED = json.loads((CASES / "expected.json").read_text())
LIGHT_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"


def case(name):
    return CASES / f"{name}.onnx"


def case_inputs(name):
    """The `Request.inputs` of a case: its .npz where values matter."""
    path = CASES / f"{name}.npz"
    return [str(path)] if path.exists() else []


def parse_model(text, opset=17, ir_version=10, domains=None):
    """A graph in ONNX's text form. `domains` has the version of each further operator set."""
    opsets = ", ".join(f'"{domain}" : {version}' for domain, version in ({"": opset} | (domains or {})).items())
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{opsets}]>\n{text}")


def is_within(saved, loaded):
    if isinstance(saved, dict):
        return all(key in loaded and is_within(value, loaded[key]) for key, value in saved.items())
    if isinstance(saved, list):
        return len(saved) == len(loaded) and all(map(is_within, saved, loaded))
    return saved == loaded


def write_model(path, text, opset=17):
    onnx.save(parse_model(text, opset), path)
    return path


def run_cli(*arguments, **options):
    command = [sys.executable, "-m", "onnxscope.app", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


@functools.cache
def missing_provider_reason(provider):
    from onnxscope.runtime.availability import check_provider

    return check_provider(provider).reason or None


HOSTILE_NAMES = (
    "=HYPERLINK(A1);=1+1",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "a|b\n```\n# [link](x) @someone",
    "名前 \\ ' \x1b[31m",
)
