"""Reading ONNX files and working out shapes, costs, inputs and sub-models, without ONNX Runtime.

These do not import onnx, so any process may use them: `graph`, `operators`, `cost`, `shape_values`, `units`, `errors`,
`limits`, `defaults`, `files`, `privacy`, `sniffing`, `discovery`, `records` and `collector`. The others for use outside
are `reader`, `skeleton`, `shapes`, `weights`, `saving`, `external`, `cutting`, `splitting`, `compiled`, `ordering`,
`naming`, `protos`, `inputs` and `faults`.
"""
