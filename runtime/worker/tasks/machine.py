"""Questions about the runtime and its machine."""

import os
import platform
import sys
import threading
from contextlib import suppress
from typing import Any

import onnxruntime as ort
from onnxruntime.capi import _pybind_state

from .. import messages
from ..description import describe_device
from ..devices import catalog_providers, find_in_catalog, library_of
from ..hardware import is_arm
from ..host import TRIAL_MODEL, Host
from . import perform


@perform.register
def _find_files(task: messages.FindFiles, host: Host) -> bool:
    return all(map(os.path.exists, task.paths))


@perform.register
def _describe_machine(task: messages.DescribeMachine, host: Host) -> messages.MachineFacts:
    from ..counters.meter import Meter  # Most workers start without the counters.

    memory = Meter(messages.Metered("cpu", "")).room()
    return messages.MachineFacts(platform.node(), sys.platform == "win32", is_arm(), os.cpu_count() or 1, memory)


@perform.register
def _list_kernels(task: messages.ListKernels, host: Host) -> list[messages.KernelDefinition]:
    # Only newer runtimes tell a plugin's kernels.
    name = "get_all_opkernel_def" if host.is_built_in else "get_registered_ep_kernel_defs"
    lister = getattr(_pybind_state, name, None)
    try:
        definitions = [] if lister is None else lister() if host.is_built_in else lister(host.name)
    except RuntimeError:  # A provider that compiles has no registry.
        definitions = []
    own = (each for each in definitions if each.provider == host.name)
    return [messages.KernelDefinition(x.op_name, x.domain, list(x.version_range), x.type_constraints) for x in own]


@perform.register
def _list_providers(task: messages.ListProviders, host: Host) -> messages.Providers:
    catalog = catalog_providers()
    return messages.Providers(
        ort.get_available_providers(), None if catalog is None else [_offer(each) for each in catalog]
    )


def _offer(provider: Any) -> messages.Offer:
    offer = messages.Offer(provider.name, provider.ready_state.name)
    with suppress(OSError):  # One that is not downloaded may have none.
        offer.version = provider.version
    return offer


@perform.register
def _ask_policies(task: messages.AskPolicies, host: Host) -> messages.Picks:
    for provider in catalog_providers() or ():
        with suppress(Exception):  # One that is absent or does not load is no candidate for a program either.
            ort.register_execution_provider_library(provider.name, library_of(provider))
    picks = messages.Picks({}, {}, [describe_device(device) for device in ort.get_ep_devices()])
    for name, policy in ort.OrtExecutionProviderDevicePolicy.__members__.items():
        options = ort.SessionOptions()
        options.set_provider_selection_policy(policy)
        try:
            picks.providers[name] = ort.InferenceSession(TRIAL_MODEL, options, enable_fallback=False).get_providers()[0]
        except Exception as error:
            picks.providers[name], picks.errors[name] = "", str(error)
    return picks


@perform.register
def _download(task: messages.Download, host: Host) -> None:
    provider = find_in_catalog(task.name)
    if provider is None:
        raise RuntimeError(f"Windows ML does not offer {task.name} for this machine.")
    done, fractions = threading.Event(), [0.0]
    with provider.ensure_ready_async(done.set, fractions.append) as operation:
        told = 0
        while not done.wait(0.2):
            if len(fractions) > told:  # Only real progress restarts the timeout.
                told = len(fractions)
                # It is documented as a fraction; Windows' other package downloads count to 100.
                host.emit(messages.Event(fraction=fractions[-1] / (100 if max(fractions) > 1 else 1)))
        operation.wait()
