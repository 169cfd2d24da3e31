"""List the provider's kernels."""

from __future__ import annotations

from typing import Any

from onnxruntime.capi import _pybind_state

from ..sessions import Host


def run(host: Host) -> dict[str, Any]:
    # Only newer runtimes tell a plugin's kernels.
    lister = getattr(
        _pybind_state, "get_all_opkernel_def" if host.is_built_in else "get_registered_ep_kernel_defs", None
    )
    try:
        definitions = [] if lister is None else lister() if host.is_built_in else lister(host.name)
    except RuntimeError:  # A provider that compiles has no registry.
        definitions = []
    return {
        "kernels": [
            {
                "op_type": kernel.op_name,
                "domain": kernel.domain,
                "versions": list(kernel.version_range),
                "types": kernel.type_constraints,
            }
            for kernel in definitions
            if kernel.provider == host.name
        ]
    }
