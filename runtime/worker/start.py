"""The script that a runtime's Python is given."""

import importlib
import os
import sys

if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    package = os.path.dirname(os.path.abspath(__file__))
    folder = os.path.dirname(package)
    sys.path = [folder, *(entry for entry in sys.path if os.path.abspath(entry) != package)]
    importlib.import_module("worker.loop").serve(folder)
