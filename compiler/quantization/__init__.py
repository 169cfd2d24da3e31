"""What to tell ONNX Runtime's quantizer about a model.

`results` is what reports hold. The other modules are for `workflows.quantizing` and `profiler.sensitivity`.
"""
