"""Time to read a model and to infer its shapes, beside the onnx package doing the same.

python benchmarks/reading.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnx
from models import SOURCES, real_model
from onnx import TensorProto, helper
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from synthetic import write_transformer

LAYERS, REPEATS = 1000, 3


def fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def external_chain(folder: Path, width: int) -> Path:
    """A chain of matrix products whose weights are in a sparse file of zeros."""
    path, size = folder / f"chain_{width}.onnx", 4 * width * width
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(LAYERS)]
    first, last = (helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, width]) for i in (0, LAYERS))
    graph = helper.make_graph(nodes, "chain", [first], [last])
    for i in range(LAYERS):
        weight = graph.initializer.add(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width])
        weight.data_location = TensorProto.EXTERNAL
        for key, value in {"location": f"{path.name}.data", "offset": i * size, "length": size}.items():
            weight.external_data.add(key=key, value=str(value))
    path.write_bytes(helper.make_model(graph).SerializeToString())
    with Path(f"{path}.data").open("wb") as data:
        data.truncate(LAYERS * size)
    return path


def row(path: Path) -> str:
    model = read_model(path)
    read, shapes = fastest(lambda: read_model(path)), fastest(lambda: with_dimensions(model, {}))
    plain = fastest(lambda: onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True))
    tensors = [tensor for tensor in with_dimensions(model, {}).graph.tensors.values() if tensor.role == "value"]
    settled = sum(tensor.run_shape is not None for tensor in tensors) / len(tensors)
    return f"| {path.stem} | {len(model.graph.nodes):,} | {read:.3f} | {shapes:.3f} | {plain:.3f} | {settled:.0%} |"


def main() -> None:
    print("| Model | Nodes | Read, s | Shapes, s | onnx.load and infer_shapes, s | Run shapes known |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path in [*map(real_model, SOURCES), *(write_transformer(Path(folder), size) for size in (10_000, 50_000))]:
            print(row(path), flush=True)
        paths = [external_chain(Path(folder), width) for width in (32, 1000)]
        small, large = (fastest(lambda path=path: read_model(path)) for path in paths)
    print(f"\n{LAYERS:,} external weights: 4 MB in {small:.3f} s, 4 GB in {large:.3f} s, ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
