"""Write docs/report.schema.json from the report's types."""

import json
from pathlib import Path

from onnxscope.model.files import write_atomically
from onnxscope.report.storage import report_schema

if __name__ == "__main__":
    write_atomically(
        Path(__file__).parent.parent / "docs" / "report.schema.json", json.dumps(report_schema(), indent=1) + "\n"
    )
