"""ONNX Runtime's passes, replayed one by one."""
