"""The values of one tensor, as .npy files that are read only in part. Nothing here imports onnx."""
