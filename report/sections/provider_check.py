"""This machine's chips, and how each provider fared in `providers --check`."""

from collections.abc import Sequence

from ...model.units import counted, listed
from ...runtime.results import Chip
from ..provider_check import CheckedProvider, ProviderCheck
from .blocks import Code, Item, Items, Section, Sentence, Table, facts, sentences
from .environment import package_versions

RESULT_TONES = {"passed": "good", "doubtful": "warning", "FAILED": "bad"}
_KINDS = {"crash": "It crashed", "timeout": "It hung"}
_STAGES = {"start": "while starting", "load": "while loading the model", "run": "while running the model"}


def chips_section(chips: Sequence[Chip]) -> Section:
    rows = [(each.device.upper(), each.name, each.driver, ", ".join(each.providers) or "nothing yet") for each in chips]
    idle = (each.warning for each in chips if not each.providers)
    return Section("This machine", [Table(rows, ("Chip", "Name", "Driver", "Used by")), *sentences("warning", *idle)])


def headline(check: ProviderCheck) -> Sentence:
    failed = [f"`{each.id}`" for each in check.providers if each.has_failed]
    count = counted(len(check.providers), "provider")
    if check.is_cancelled:
        text = f"Cancelled after {count}{f', of which {listed(failed)} failed' * bool(failed)}."
        return Sentence(text, "warning", headline=True)
    if failed:
        return Sentence(f"{len(failed)} of {count} failed: {listed(failed)}.", "bad", headline=True)
    idle = [f"`{each.name}`" for each in check.chips if not each.providers]
    results = [_result(each) for each in check.providers]
    passed = results.count("passed")
    text = f"{count} passed" if passed == len(results) else f"None of {count} failed, and {passed} passed in full"
    text += f", but {listed(idle)} cannot be used yet." if idle else "."
    return Sentence(text, "warning" if idle or "doubtful" in results else "good", headline=True)


def results_table(check: ProviderCheck) -> Table:
    rows = [
        (_result(each), each.id, each.evidence or "did not start", *(step.summary for step in each.steps))
        for each in check.providers
    ]
    return Table(rows, ("", "Provider", "Evidence", "Placement", "Answer", "Time"))


def remarks(check: ProviderCheck) -> list[Item]:
    """What the table has no room for."""
    items = []
    for each in check.providers:
        said = [*(step.problem for step in each.steps), *each.notes]
        if error := each.error:
            when = _STAGES.get(error.stage, f"at the stage `{error.stage}`")
            lead = f"{_KINDS[error.kind]} {when}." if error.kind in _KINDS else ""
            said = [lead, error.message, error.blame_reason, *said]
        if any(said):
            items.append(Item(f"`{each.id}`: {' '.join(filter(None, said))}"))
    return items


def check_sections(check: ProviderCheck) -> list[Section]:
    results = Section("", [headline(check), results_table(check), Items(remarks(check))])
    software = Section("Software", [facts({"onnxscope": check.version, "System": check.system})], detail=True)
    return [results, chips_section(check.chips), software, *map(_details, check.providers)]


def _result(provider: CheckedProvider) -> str:
    is_doubtful = any(step.outcome == "doubtful" for step in provider.steps)
    is_whole = all(step.outcome == "passed" for step in provider.steps)
    return "FAILED" if provider.has_failed else "doubtful" if is_doubtful else "passed" if is_whole else "placed only"


def _details(provider: CheckedProvider) -> Section:
    bound = provider.environment
    found: dict[str, object] = {
        "Device": bound.adapter,
        "Driver": bound.driver,
        "Packages": package_versions(bound.packages) or bound.ort_version,
        "Python": bound.python and f"{bound.python} on {bound.os} {bound.architecture}".strip(),
        "Options": ", ".join(f"{key}={value}" for key, value in bound.provider_options.items()),
    }
    words = Code(provider.error.detail if provider.error else "")
    return Section(provider.title, [facts(found), *sentences("note", *bound.notes), words], provider.id, detail=True)
