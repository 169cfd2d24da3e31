"""The table of providers."""

from ...runtime.results import ProviderStatus
from .output import heading, line, table


def print_providers(statuses: list[ProviderStatus]) -> None:
    table(
        ["-p", "Provider", "Evidence", "Adapter", "Driver", "ONNX Runtime"],
        (
            [each.id, each.title, each.evidence or "", bound.adapter, bound.driver, bound.ort_version]
            for each in statuses
            if each.available and (bound := each.environment)
        ),
    )
    if missing := [status for status in statuses if not status.available]:
        heading("Not available here")
        for status in missing:
            line(f"{status.id}: {status.reason}")
            line(status.next_step, "dim", indent=2)
