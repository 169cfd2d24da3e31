"""Tiny models and samples to quantize, and their error as plain ONNX Runtime gives it."""

import numpy as np
import onnx
import onnxruntime as ort
from support import parse_model

GPU = ["dml-predicted"]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def saved(path, text, opset=17, external=False, **weights):
    model = parse_model(text, opset)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, path, save_as_external_data=external, location="weights.bin")
    return path


def folder_of(folder, samples):
    folder.mkdir()
    for number, sample in enumerate(samples):
        np.savez(folder / f"{number:02}.npz", **sample)
    return folder


def outputs(path, samples):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, sample)[0] for sample in samples])


def error(original, quantized, samples, part=slice(None)):
    expected, actual = (outputs(each, samples)[:, part] for each in (original, quantized))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def rows(count, first=0):
    return [{"x": normal(4, 32, seed=seed)} for seed in range(first, first + count)]
