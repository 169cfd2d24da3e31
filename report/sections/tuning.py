"""What `tune` gained, with which steps, and the code that runs the result."""

from collections.abc import Iterator

from ...compiler.tuning.results import Choice, TuneStep, Tuning
from ...model.units import counted, format_bytes, format_error, format_ms, listed
from ..document import Report
from .blocks import UNKNOWN, Code, Item, Items, Section, Sentence, Table, Tone, sentences
from .fix import OFFERS, config_section, offer_section, step_item, written

ORDER = 22

_CHOICE_COLUMNS = ("Choice", "Time", "Error", "Size", "First result after", "Steps")


def for_report(report: Report) -> Iterator[Section]:
    if (tuning := report.tuning) is None:
        return
    yield result(tuning)
    yield from (steps(tuning), *(offer_section(offer, OFFERS) for offer in tuning.offers), rejected(tuning))
    yield untested(tuning)
    yield config_section(tuning.config_changes)
    codes = {each.part: each.code for each in tuning.parts} or {"it": {} if tuning.failure else tuning.code}
    for name, code in codes.items():
        yield Section(f"Run {name} like this", [Code(code.get(tuning.language, ""), tuning.language)])
    cure = " Add -o NEW_FOLDER for one with this config." * bool(tuning.config_changes and not tuning.output)
    yield Section("", [Sentence(written(tuning.output, bool(tuning.parts)) + cure)])


def tone_of(tuning: Tuning) -> Tone:
    return "bad" if tuning.failure else "good" if tuning.steps else "warning"


def result(tuning: Tuning) -> Section:
    headline = Sentence(tuning.text, tone_of(tuning), headline=True)
    parts = [Item(each.text, each.part) for each in tuning.parts] if tuning.parts[1:] else []
    blocks = [headline, Items(parts), choices(tuning), *sentences("warning", *tuning.cautions)]
    return Section(f"Tuning for {tuning.title}", blocks, tuning.evidence or "not started")


def choices(tuning: Tuning) -> Table:
    rows = [_choice_row(each) for each in tuning.choices] if tuning.choices[1:] else []
    return Table(rows, _CHOICE_COLUMNS, (1, 2, 3, 4))


def _choice_row(choice: Choice) -> tuple[str, ...]:
    kind = "Chosen" if choice.is_chosen else "Exact" if choice.skip else "Smaller" if choice.steps else "Original"
    time, load = (format_ms(each) if each else UNKNOWN for each in (choice.median_ms, choice.load_ms))
    names = ", ".join(each.removeprefix("option:") for each in choice.steps)
    return kind, time, format_error(choice.error) or UNKNOWN, format_bytes(choice.file_bytes), load, names


def steps(tuning: Tuning) -> Section:
    return Section("Steps", [Items([*map(_step_item, tuning.steps)], numbered=True)])


def _step_item(step: TuneStep) -> Item:
    item = step_item(step)
    if step.with_ms and step.without_ms:
        kept = listed(["it", *(f"`{each}`" for each in step.timed_with)], 8)
        gain = f"{format_ms(step.with_ms)} with {kept}, and {format_ms(step.without_ms)} without."
        item.notes = [Sentence(gain, "note"), *item.notes]
    return item


def rejected(tuning: Tuning) -> Section:
    items = [Item(f"`{each.id}`: {each.reason}.", tag=each.part) for each in tuning.rejected]
    return Section("Tried and not kept", [Items(items)])


def untested(tuning: Tuning) -> Section:
    items = [Item(f"{each.text}: {each.reason}.", each.id) for each in tuning.untested]
    return Section("Not tested", [Items(items)])


def headline(tuning: Tuning) -> str:
    stopped = "" if tuning.is_complete else "This is the best so far. "
    cold, cached = tuning.cold_load_ms, tuning.cached_load_ms
    loading = f" Compiled, it loads in {format_ms(cached)} instead of {format_ms(cold)}." if cold and cached else ""
    return f"{stopped}{_result(tuning)}{loading}"


def _result(tuning: Tuning) -> str:
    where, before, after = tuning.title, tuning.before_ms, tuning.after_ms
    kept = counted(len(tuning.steps), "step")
    if tuning.failure:
        return f"It cannot be tuned until it works. {tuning.failure.rstrip('.')}. `onnxscope fix` tells more."
    if tuning.parts[1:] and after is not None:
        faster = [f"`{x.part}`" for x in tuning.parts if x.before_ms and x.after_ms and x.after_ms < x.before_ms]
        if faster:
            return f"On {where}, with {kept}, {listed(faster)} {'is' if len(faster) == 1 else 'are'} faster."
        return f"With {kept}, no part is faster on {where}." if tuning.steps else f"No part gets faster on {where}."
    if tuning.parts and tuning.steps and after is not None and before == after:
        return f"With {kept}, it is no faster on {where}, where it takes {format_ms(after)}."
    if after is None:
        applied = f"Applied {kept} that can be judged without timing." if tuning.steps else "Nothing was changed."
        is_hardware = tuning.evidence == "hardware"
        why = "It has not been timed" if is_hardware else "There is no hardware here to time it on"
        return f"{applied} {why}, so no run is claimed to be faster."
    if not (tuning.steps or tuning.rejected):
        return f"No other way to run it was tried on {where}, where it takes {format_ms(after)}."
    if not tuning.steps or before == after:
        return f"Nothing that was tried makes it faster on {where}, where it takes {format_ms(after)}."
    is_exact = all(step.exact for step in tuning.steps)
    error = "outputs that are the same up to rounding" if is_exact else f"an error of {format_error(tuning.error)}"
    speed = f" instead of {format_ms(before)} ({before / after:.2f}× as fast)" if before else ""
    return f"On {where}, with {kept}, it takes {format_ms(after)}{speed}, with {error}."
