"""Run by a Windows Python: drop a model on the real window, wait for DirectML, and save the report."""

import subprocess
import sys
import time
from pathlib import Path

from onnxscope.app.jobs.job import Job
from onnxscope.app.window.main_window import MainWindow
from onnxscope.report.storage import report_json
from PySide6.QtWidgets import QApplication
from window_support import drop

model, output = (Path(argument).absolute() for argument in sys.argv[1:])
application = QApplication([])
window = MainWindow()
window.show()
window.controller.choose_provider("dml")
assert drop(window, model)
deadline = time.monotonic() + 400
while window.controller.is_analysing or not window.state.run:
    assert time.monotonic() < deadline, "No report came."
    application.processEvents()
    time.sleep(0.05)
output.write_text(report_json(window.state.report), encoding="utf-8")

# Under Wine, the answer of a job that is silent for five seconds is easily lost.
silent, answers = Job("Waiting", subprocess.call, [sys.executable, "-c", "import time; time.sleep(6.5)"]), []
silent.succeeded.connect(answers.append)
window.controller.start(silent)
while not silent.is_over:
    application.processEvents()
    time.sleep(0.05)
assert answers == [0]
window.close()
