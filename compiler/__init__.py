"""What ONNX Runtime did to a graph, why, and what to change."""
