"""Ask ONNX Runtime which provider each selection policy picks, among all that Windows ML has ready."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import onnxruntime as ort

from ..catalog import catalog_providers, library_of
from ..description import describe_device
from ..sessions import TRIAL_MODEL, Host


def _pick(policy: Any) -> dict[str, Any]:
    options = ort.SessionOptions()
    options.set_provider_selection_policy(policy)
    try:
        session = ort.InferenceSession(TRIAL_MODEL, options, enable_fallback=False)
    except Exception as error:
        return {"error": str(error)}
    provider = session.get_providers()[0]
    return {"provider": provider, "options": session.get_provider_options().get(provider, {})}


def run(host: Host) -> dict[str, Any]:
    for provider in catalog_providers() or ():
        with suppress(Exception):  # One that is absent or does not load is no candidate for a program either.
            ort.register_execution_provider_library(provider.name, library_of(provider))
    policies = ort.OrtExecutionProviderDevicePolicy.__members__
    return {
        "picks": {name: _pick(policy) for name, policy in policies.items()},
        "devices": [describe_device(device) for device in ort.get_ep_devices()],
    }
