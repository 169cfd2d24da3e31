"""Giving a worker a model, and running it for its outputs."""

from pathlib import Path

import onnx

from ..model.protos import stored_tensors
from .client import ModelFile, Worker
from .targets import Target
from .worker.values import Values, load_values, save_values


def send_model(worker: Worker, proto: onnx.ModelProto, weights_dir: Path | None) -> ModelFile:
    files = {
        entry.value for tensor in stored_tensors(proto) for entry in tensor.external_data if entry.key == "location"
    }
    return worker.put_model(proto.SerializeToString(), weights_dir, files)


def send_values(worker: Worker, values: Values) -> str:
    """The path that a task passes to `load_values`."""
    path = worker.new_path(".npz")
    save_values(str(path), values)
    return str(path)


def run_model(
    worker: Worker, model: ModelFile, feeds: Values, target: Target | None = None, **session: object
) -> Values:
    """The outputs of one run, by name. Feeds that the model does not take are left out."""
    inputs, outputs = Path(send_values(worker, feeds)), worker.new_path(".npz")
    try:
        arguments = worker.session(model, target, **session)
        worker.call("run", "load", session=arguments, inputs=str(inputs), outputs=str(outputs))
        return load_values(str(outputs))
    finally:
        inputs.unlink(missing_ok=True)
        outputs.unlink(missing_ok=True)
