"""How the window refers to workflows without importing them."""

import importlib
import pickle
import subprocess
import sys
import typing
from types import SimpleNamespace

from onnxscope.app.jobs import tasks
from onnxscope.app.jobs.job import Job
from onnxscope.app.jobs.tasks import survey_machine
from window_support import settle


def test_every_stand_in_names_a_function_whose_result_the_window_can_read_without_onnx():
    stand_ins = [each for each in vars(tasks).values() if isinstance(each, SimpleNamespace)]
    assert tasks.fix in stand_ins
    functions = [getattr(importlib.import_module(each.__module__), each.__name__) for each in stand_ins]
    results = [typing.get_type_hints(each)["return"] for each in (*functions, survey_machine)]
    script = """
import pickle, sys
import onnxscope.app.jobs.tasks
pickle.load(sys.stdin.buffer)
sys.exit("onnx" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], input=pickle.dumps(results)).returncode == 0


def test_a_job_gets_its_arguments_as_they_were_when_it_was_made(qtbot, window):
    numbers, results = [3, 1, 2], []
    job = Job("Sorting", sorted, numbers, reverse=True)
    numbers.clear()
    window.controller.start(job).succeeded.connect(results.append)
    settle(qtbot, window)
    assert results == [[3, 2, 1]]
