"""Compile a model for a device that may not be here, and save the graph that is left around the compiled parts."""

from __future__ import annotations

from typing import Any

import onnxruntime as ort

from ..sessions import Host, logging_at


def run(host: Host, session: dict[str, Any], output: str) -> dict[str, Any]:
    options = host.session_options(session)
    if session["disabled_passes"]:
        options.add_session_config_entry(
            "optimization.disable_specified_optimizers", ";".join(session["disabled_passes"])
        )
    host.add_provider(options, session["options"])
    with logging_at(options.log_severity_level):
        compiler = ort.ModelCompiler(
            options, session["model"], graph_optimization_level=options.graph_optimization_level
        )
        compiler.compile_to_file(output)
    return {}
