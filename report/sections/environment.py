"""The device and the software that a run used, and the words for runtimes and Windows ML's catalog."""

from collections.abc import Iterator

from ...model.units import format_bytes
from ...runtime.results import CatalogRow, PolicyPick, RuntimeStatus
from ...runtime.worker.builds import BUILDS
from ..document import Report, Run
from .blocks import Section, Sentence, facts

ORDER = 90

EVIDENCE = {
    "hardware": "The real provider on real hardware.",
    "emulated": "The real provider on an emulator or software adapter: placement is real, times are not the chip's.",
    "compiled": "The vendor's real compiler, with no chip to run on.",
    "predicted": "Predicted from onnxscope's rules. The provider was not asked.",
}
_STATES = {
    "ready": "ready",
    "installed": "installed",
    "not-downloaded": "not downloaded",
    "not-offered": "not offered here",
}


def for_run(_report: Report, run: Run) -> Iterator[Section]:
    bound, settings = run.environment, run.settings
    packages = ", ".join(f"{name} {version}" for name, version in sorted(bound.packages.items()))
    found: dict[str, object] = {
        "Execution provider": bound.execution_provider,
        "Assumes" if run.evidence == "predicted" else "Device": bound.adapter,
        "Driver": bound.driver,
        "Packages": packages,
        "ORT version": bound.ort_version not in packages and bound.ort_version,
        "Machine": bound.is_remote and f"{bound.runtime}, over SSH",
        "System": ", ".join(filter(None, (bound.os, bound.architecture, bound.python and f"Python {bound.python}"))),
        "Options": ", ".join(f"{key}={value}" for key, value in (bound.provider_options | settings.options).items()),
        "Optimization level": settings.level,
        "Disabled passes": ", ".join(settings.disabled_passes),
    }
    # A provider's own notes, which stand with the verdict, say the same more exactly.
    evidence = "" if bound.notes else EVIDENCE.get(run.evidence or "", "")
    yield Section("Environment", [facts(found), Sentence(evidence, "note")], detail=True)


def device_section(run: Run) -> Section:
    bound = run.environment
    device: dict[str, object] = {
        "Provider": run.title or run.provider,
        "Assumes" if run.evidence == "predicted" else "Bound to": bound.adapter,
        "Machine": bound.is_remote and bound.runtime,
        "Evidence": run.evidence,
        "Driver": bound.driver,
        "ORT version": bound.ort_version,
    }
    return Section("Device", [facts(device), Sentence(EVIDENCE.get(run.evidence or "", ""), "note")], detail=True)


def package_versions(packages: dict[str, str]) -> str:
    """ONNX Runtime's build first, then its plugins."""
    names = sorted(packages.keys() - {"numpy"}, key=lambda name: (name not in BUILDS, name))
    return ", ".join(f"{name} {'.'.join(packages[name].split('.')[:3])}" for name in names)


def runtime_kind(runtime: RuntimeStatus) -> str:
    return f"ssh {runtime.host}" if runtime.host else runtime.kind


def no_version(runtime: RuntimeStatus) -> str:
    return "not available" if runtime.host else "broken"


def copies_note(name: str) -> str:
    return f"Each model that you use on `{name}` is copied there, with its weights and inputs."


def cleared(name: str, freed_bytes: int, left_bytes: int) -> str:
    done = f"Deleted {format_bytes(freed_bytes)} of models on `{name}`." if freed_bytes else ""
    left = f"{format_bytes(left_bytes)} could not be deleted, and may be in use." if left_bytes else ""
    return f"{done} {left}".strip() or f"`{name}` holds no models."


def removed(runtime: RuntimeStatus) -> str:
    if runtime.kind != "remote":
        return f"Removed {runtime.name}." + " Its Python was left as it is." * (runtime.kind == "adopted")
    if runtime.cached_bytes == 0:
        return f"Removed {runtime.name}, and deleted the models that were copied there."
    return f"Removed {runtime.name}. Models that were copied there could not be deleted: add it again to clear them."


def catalog_state(row: CatalogRow) -> str:
    return f"{_STATES[row.state]}; {row.note}" if row.note else _STATES[row.state]


def picked_device(pick: PolicyPick) -> str:
    return pick.problem or (
        f"{pick.device.upper()}: {pick.provider} on {pick.adapter}" if pick.device else pick.provider
    )
