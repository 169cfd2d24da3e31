"""Getting ONNX Runtime to do things: providers, runtimes, and the worker processes in which they run.

To work on a model, other layers use `targets` (what follows `-p`), `session` and the modules whose names end in
`_session`. To manage the machine they use `availability`, `installation`, `runtimes`, `survey`, `plugins` and
`windows_ml`. Any process may use `results`, `providers`, `session_code`, `home`, `logs`, `skipping`, `scratch` and
`processes`. Tasks and the transport stay in here.
"""
