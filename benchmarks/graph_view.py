"""Frame times, layout times and event-loop stalls of the graph view alone, in a 1600 × 1000 window.

    python benchmarks/graph_view.py [--cpu-time]

A frame is one synchronous repaint after a camera move. `--cpu-time` is for a machine that is busy with other work: it
counts the painting thread's CPU time for frames and stalls, and the process's for the rest.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from models import real_model
from onnxscope.compiler.results import PlacedNode
from onnxscope.model.graph import Graph
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.widgets.graph.camera import Camera
from onnxscope.widgets.graph.view import GraphView
from onnxscope.widgets.theme import theme
from PySide6.QtWidgets import QApplication
from synthetic import write_transformer

ZOOMS = (0.002, 0.01, 0.03, 0.1, 0.25, 0.6, 1.0, 3.0)
FRAMES = 40
PAN_PIXELS = 60


class Bench:
    def __init__(self, cpu_time: bool) -> None:
        self.clock = time.thread_time if cpu_time else time.perf_counter
        self.total_clock = time.process_time if cpu_time else time.perf_counter
        self.view = GraphView()
        self.view.resize(1600, 1000)
        self.view.show()

    def settle(self, action: Callable[[], object]) -> tuple[float, float]:
        """Milliseconds until the view is idle again, and the longest turn of the event loop on the way."""
        started, turn = self.total_clock(), self.clock()
        action()
        longest = self.clock() - turn
        while self.view.is_busy:
            time.sleep(0.001)
            turn = self.clock()
            QApplication.processEvents()
            longest = max(longest, self.clock() - turn)
        return (self.total_clock() - started) * 1000, longest * 1000

    def frames(self, move: Callable[[int], None]) -> list[float]:
        times = []
        for frame in range(FRAMES):
            started = self.clock()
            move(frame)
            self.view.repaint()
            times.append((self.clock() - started) * 1000)
        return times

    def jobs(self, name: str, graph: Graph) -> None:
        view = self.view
        view.set_graph(None)
        steps = {
            "open": lambda: view.set_graph(graph),
            "colour": lambda: view.set_placement(placed),
            "search": lambda: view.search.setText("softmax"),
            "unfold all": view.commands["unfold_all"].trigger,
            "fit": view.commands["fit"].trigger,
            "select all": lambda: view.set_selection([node.id for node in graph.nodes]),
            "close": lambda: view.set_graph(None),
        }
        placed = example_placement(graph)
        results = {step: self.settle(action) for step, action in steps.items()}
        shown = "".join(f"{results[step][0]:12.0f}" for step in ("open", "colour", "search", "unfold all"))
        print(f"{name:<22}{shown}{max(stall for _, stall in results.values()):16.0f}")

    def pan_and_zoom(self, name: str, graph: Graph) -> None:
        view, canvas = self.view, self.view.canvas
        view.set_graph(None)
        view.set_graph(graph)
        self.settle(lambda: view.set_placement(example_placement(graph)))
        self.settle(view.commands["unfold_all"].trigger)
        assert view.scene
        frames = (box for box in view.scene.boxes.values() if box.plan and box is not view.scene.root)
        busiest = max(frames, key=lambda box: sum(not child.plan for child in box.children))
        for zoom in ZOOMS:
            start = Camera(busiest.x + busiest.width / 2, busiest.y + busiest.height / 2, zoom)
            self.settle(lambda start=start: canvas.look(start))
            pans = self.frames(lambda frame: canvas.pan(0, PAN_PIXELS if frame < FRAMES * 0.7 else -PAN_PIXELS))
            self.settle(lambda start=start: canvas.look(start))
            zooms = self.frames(lambda frame: canvas.zoom_by(1.03 if frame < FRAMES / 2 else 1 / 1.03))
            sharp, _ = self.settle(lambda: canvas.zoom_by(1.03))
            figures = "".join(f"{statistics.median(times):12.1f}{max(times):12.1f}" for times in (pans, zooms))
            print(f"{name:<22}{zoom:8}{figures}{sharp:12.0f}")

    def scrub(self, graph: Graph) -> None:
        """Steps through versions of a graph with fewer and fewer Unsqueeze nodes, as passes would leave it."""
        view = self.view
        doomed = [node for node in graph.nodes if node.op_type == "Unsqueeze"]
        versions = [without(graph, {node.id for node in doomed[: len(doomed) * step // 8]}) for step in range(1, 9)]
        view.set_graph(None)
        view.set_graph(graph)
        self.settle(lambda: view.fly_to([doomed[len(doomed) // 2].id]))
        view.prepare(versions)
        wait_until_idle()
        steps = [self.settle(lambda each=each: view.set_graph(each, keep_view=True))[0] for each in versions]
        print(
            f"\nSwapping prepared versions of Piper: median {statistics.median(steps):.0f} ms, worst {max(steps):.0f}"
        )


def wait_until_idle() -> None:
    used = -1.0
    while time.process_time() - used > 0.005:
        used = time.process_time()
        time.sleep(0.5)


def example_placement(graph: Graph) -> list[PlacedNode]:
    """Made up, to have every kind of box to paint: Softmax falls back and Gather is shape arithmetic."""
    paths = {"Softmax": ("cpu", "fallback"), "Gather": ("cpu", "host"), "Transpose": ("gpu", "slow")}
    return [PlacedNode(n.id, n.name, n.op_type, n.graph, *paths.get(n.op_type, ("gpu", "fast"))) for n in graph.nodes]


def without(graph: Graph, removed: set[str]) -> Graph:
    bypass = {node.outputs[0]: node.inputs[0] for node in graph.nodes if node.id in removed}

    def source(tensor: str) -> str:
        return source(bypass[tensor]) if tensor in bypass else tensor

    kept = [replace(node, inputs=list(map(source, node.inputs))) for node in graph.nodes if node.id not in removed]
    return Graph(kept, graph.tensors, graph.inputs, list(map(source, graph.outputs)), graph.bodies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu-time", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = {"Kokoro": real_model("kokoro"), "Piper": real_model("piper")}
        paths |= {f"{count:,} nodes": write_transformer(Path(folder), count) for count in (10_000, 50_000)}
        graphs = {name: with_dimensions(read_model(path), {}).graph for name, path in paths.items()}
    large = graphs["50,000 nodes"]
    graphs["50,000, no names"] = replace(large, nodes=[replace(node, name="", module="") for node in large.nodes])

    # As the window sets them.
    sys.setswitchinterval(0.001)
    gc.set_threshold(2000, 10, 1_000_000)
    application = QApplication([])
    theme().apply("light")
    bench = Bench(arguments.cpu_time)
    print(f"{'ms until painted':<22}{'open':>12}{'colour':>12}{'search':>12}{'unfold all':>12}{'longest stall':>16}")
    for name, graph in graphs.items():
        bench.jobs(name, graph)
    columns = "".join(f"{title:>12}" for title in ("pan median", "worst", "zoom median", "worst", "to sharp"))
    print(f"\n{'ms a frame, unfolded':<22}{'zoom':>8}{columns}")
    for name in ("10,000 nodes", "Piper"):
        bench.pan_and_zoom(name, graphs[name])
    bench.scrub(graphs["Piper"])
    application.quit()


if __name__ == "__main__":
    main()
