"""The desktop window. Its process never imports onnx: all work on a model runs as a job."""
