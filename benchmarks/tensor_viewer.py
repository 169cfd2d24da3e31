"""The tensor viewer on a small weight and on one of 100 million elements: waits, stalls and the window's memory.

python benchmarks/tensor_viewer.py [--side 10000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from onnxscope.widgets.tensor.view import VALUES
from onnxscope.workflows.request import Request
from PySide6.QtCore import QRectF
from window_probe import Probe

SMALL_SIDE = 1000


def write_model(path: Path, side: int) -> None:
    """The weight is external, so that this process never holds it. It has one NaN."""
    from onnx import TensorProto, helper

    random = np.random.default_rng(0)
    with path.with_suffix(".data").open("wb") as file:
        for row in range(side):
            values = random.standard_normal(side, np.float32)
            values[side // 3] = np.nan if row == side // 2 else 0
            file.write(values.tobytes())
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[side, side], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value=path.with_suffix(".data").name)
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, side])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", *ends, [weight])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())


def measure(probe: Probe, path: Path, side: int) -> dict[str, float]:
    window, process, figures = probe.window, psutil.Process(), {}
    probe.wait(lambda: not window.runner.jobs, lambda: window.controller.open(path, Request(path, ["dml-predicted"])))
    probe.wait(lambda: window.runner.is_warm)
    view = window.show_page("tensor")
    sizes = [process.memory_info().rss]
    probe.cpu_stall_s = 0.0

    def is_done() -> bool:
        sizes.append(process.memory_info().rss)
        return not window.runner.jobs and not view.is_busy

    def step(name: str, act: Callable[[], object]) -> None:
        start = time.perf_counter()
        probe.wait(is_done, act)
        figures[f"{name} (ms)"] = (time.perf_counter() - start) * 1000

    def scroll() -> None:
        view.modes.setCurrentIndex(VALUES)
        view.panes[0].table.verticalScrollBar().setValue(side)

    picture = view.panes[0].picture
    step("Until the first picture", lambda: window.hooks.show_tensor(window.state.graph.nodes[0].inputs[1]))
    assert len(picture.drawn.rings) == 1, "The NaN must survive."
    step("Zoom to a tenth", lambda: picture.look_at(QRectF(0, 0, side / 10, side / 10)))
    step("Go to the NaN", view.go_to_worst)
    step("The whole picture again", picture.fit)
    step("The table's last rows", scroll)
    step("Select every cell", view.panes[0].table.selectAll)
    figures["Longest stall (ms of CPU)"] = probe.cpu_stall_s * 1000
    figures["Growth of the window (MB)"] = (max(sizes) - sizes[0]) / 1e6
    figures["The tensor (MB)"] = 4 * side**2 / 1e6
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000)
    sides, probe, found = (SMALL_SIDE, SMALL_SIDE, parser.parse_args().side), Probe(), []
    probe.window.resize(1366, 768)
    with tempfile.TemporaryDirectory() as folder:
        for number, side in enumerate(sides):  # The first only warms up.
            write_model(path := Path(folder, f"{number}.onnx"), side)
            found.append(measure(probe, path, side))
        probe.window.close()
    _, small, large = found
    print(f"{'':28}{SMALL_SIDE**2:>14,}{sides[-1] ** 2:>14,}{'ratio':>8}")
    for name in small:
        print(f"{name:28}{small[name]:14.0f}{large[name]:14.0f}{large[name] / max(small[name], 1):8.1f}")


if __name__ == "__main__":
    main()
