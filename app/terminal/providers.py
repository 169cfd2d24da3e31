"""The tables of providers, runtimes and Windows ML's catalog."""

from pathlib import Path

from ...model.units import format_bytes
from ...report.exports.terminal import print_line, print_sections
from ...report.provider_check import PRIVACY, ProviderCheck
from ...report.sections.blocks import Item, Items, Section, Table, sentences
from ...report.sections.environment import (
    catalog_state,
    copies_note,
    no_version,
    package_versions,
    picked_device,
    runtime_kind,
)
from ...report.sections.provider_check import check_sections, chips_section
from ...runtime.results import Catalog, Chip, Environment, ProviderStatus, RuntimeStatus
from ...runtime.targets import EMULATED_PYTHON


def print_providers(statuses: list[ProviderStatus], chips: list[Chip]) -> None:
    usable = [(each, each.environment) for each in statuses if each.available]
    rows = [(each.id, each.title, each.evidence or "", on.adapter, on.driver, on.runtime) for each, on in usable]
    table = Table(rows, ("-p", "Provider", "Evidence", "Adapter", "Driver", "Runtime"))
    runtimes = Items([*map(_runtime, {on.runtime: on for _, on in usable}.values())])
    missing = [each for each in statuses if not each.available]
    reasons = Items([Item(f"{each.id}: {each.reason}", notes=sentences("note", each.next_step)) for each in missing])
    hint = sentences("note", "`onnxscope providers --check` tries a small model on each.")
    rest = Section("Runtimes", [runtimes]), Section("Not available here", [reasons])
    print_sections([Section("", [table, *hint]), chips_section(chips), *rest])


def print_check(check: ProviderCheck) -> None:
    print_sections(check_sections(check))


def print_check_saved(path: Path) -> None:
    print()
    print_line(f"Wrote {path}. {PRIVACY}")


def _runtime(environment: Environment) -> Item:
    notes = sentences(
        "warning",
        *(note for note in environment.notes if "installed over each other" in note or note == EMULATED_PYTHON),
    )
    if "windowsml" in environment.packages:
        notes += sentences("note", "`onnxscope providers catalog` shows what Windows ML offers and picks.")
    versions = package_versions(environment.packages) or environment.ort_version
    return Item(f"{environment.runtime}: {versions}", notes=notes)


def print_added_provider(status: ProviderStatus) -> None:
    if status.available:
        print_line(f"{status.title} works on {status.environment.adapter}. Use it with -p {status.id}.")
    else:
        print_line(f"{status.title} does not start: {status.reason} {status.next_step}", "bad")


def print_runtimes(runtimes: list[RuntimeStatus]) -> None:
    rows = [
        (each.name, runtime_kind(each), _versions(each) or no_version(each), ", ".join(each.providers), _python(each))
        for each in runtimes
    ]
    table = Table(rows, ("Runtime", "Kind", "Packages", "Providers", "Python"))
    problems = (f"{each.name}: {each.contents.problem}" for each in runtimes if each.contents.problem)
    copies = (
        f"{each.name} holds {format_bytes(size)} of models. `onnxscope runtimes clear {each.name}` deletes them."
        for each in runtimes
        if (size := each.cached_bytes)
    )
    print_sections([Section("", [table, *sentences("warning", *problems), *sentences("note", *copies)])])


def _python(runtime: RuntimeStatus) -> str:
    return " ".join(runtime.command)


def print_added_runtime(runtime: RuntimeStatus) -> None:
    print_line(f"Added {runtime.name}: {_versions(runtime)}.")
    print_line(f"Use it with {' or '.join(f'-p {provider}@{runtime.name}' for provider in runtime.providers)}.")
    if runtime.host:
        print_line(f"Its Python is {_python(runtime)}, on {runtime.contents.os}.")
        print_line(copies_note(runtime.name))
    if runtime.contents.problem:
        print_line(runtime.contents.problem, "warning")


def _versions(runtime: RuntimeStatus) -> str:
    return package_versions(runtime.contents.packages) or runtime.contents.ort_version


def print_catalog(catalog: Catalog) -> None:
    if catalog.note:
        print_line(catalog.note)
        return
    rows = [(row.id, row.title, catalog_state(row), row.version) for row in catalog.providers]
    can_download = any(row.state == "not-downloaded" for row in catalog.providers)
    hint = sentences("note", "`onnxscope providers download ID` gets one." * can_download)
    picks = Table([(pick.policy, picked_device(pick)) for pick in catalog.policies], ("Policy", "Picks"))
    offered = Section("", [Table(rows, ("-p", "Provider", "State", "Version")), *hint])
    print_sections([offered, Section("Selection policies", [picks])])
