"""Reading ONNX: graph, shapes, inputs, sub-models and layout."""
