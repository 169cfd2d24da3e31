"""Folders that hold a language model or a pipeline: their parts, what flows between those, and the sizes of each step.

Others may use `results`, which does not import onnx, `reader`, which opens a folder, `flows` and `steps`.
`genai`, `optimum` and `diffusion` each know one layout.
"""
