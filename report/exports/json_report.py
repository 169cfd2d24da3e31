"""The whole report, which onnxscope can open again."""

from ..storage import report_json

SUFFIX, TITLE, ORDER = ".json", "Report that onnxscope can open", 10

render = report_json
