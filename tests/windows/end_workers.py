"""Run by a Windows Python: hang two workers, and say how each ended."""

import subprocess
import sys
from pathlib import Path

import psutil

# A second owner needs nothing but the client, which starts far sooner than the whole app.
HANG = """
import sys
from onnxscope.runtime.results import ProviderError
from onnxscope.runtime.targets import resolve_target
from onnxscope.runtime.worker.messages import Run, SessionSpec

worker = resolve_target("cpu").start_worker(600)
with worker.transport.put("m.onnx") as file:
    file.write(open("never_finishes.onnx", "rb").read())
for timeout in (3, 600):
    worker.describe()
    tell = lambda event: event.stage == "run" and print(worker.transport.process.pid, flush=True)
    try:
        worker.ask(Run(SessionSpec("m.onnx"), sys.argv[1]), timeout, tell)
    except ProviderError as error:
        print(error.failure.kind, flush=True)
"""


def fate(process):
    return "survived" if psutil.wait_procs([process], timeout=30)[1] else "ended"


def inputs():
    import numpy as np
    import onnx
    from onnxscope.runtime.worker.values import save_values

    def ones(kind):
        return np.ones(
            [size.dim_value for size in kind.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        )

    save_values(
        "in.npz", {each.name: ones(each.type.tensor_type) for each in onnx.load("never_finishes.onnx").graph.input}
    )
    return str(Path("in.npz").absolute())


with subprocess.Popen([sys.executable, "-c", HANG, inputs()], stdout=subprocess.PIPE, text=True) as owner:
    first = psutil.Process(int(owner.stdout.readline()))
    print(owner.stdout.readline().strip(), fate(first))
    second = psutil.Process(int(owner.stdout.readline()))
    owner.kill()
    print(fate(second))
