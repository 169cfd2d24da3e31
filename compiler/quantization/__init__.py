"""What to tell ONNX Runtime's quantizer about a model, and models that measure what rounding does to it.

`results` is what reports hold. The other modules are for `workflows.quantizing`.
"""
