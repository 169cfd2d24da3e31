"""What `fix` changed, what it would change with consent, and what is left."""

import shlex
from collections.abc import Callable, Iterator, Sequence

from ...compiler.results import PlacementSummary
from ...compiler.rewrites.results import FixOutcome, FixStep, Offer, OutputError, SideEffect, Standing, gain_of
from ...model.folders.results import GENAI_CONFIG, stage_title
from ...model.pinning import pin_flags
from ...model.units import counted, format_bytes, format_ms, format_share, listed
from ..document import Report
from .blocks import UNKNOWN, Code, Item, Items, Section, Sentence, Table, sentences
from .targets import marked, on_targets

ORDER = 20

OFFERS = "Tried and found to help, if you agree"
BEST_OFFER = "This gains most, if you agree"
_TARGET_COLUMNS = ("Target", "Before", "After", "Result", "Outputs", "Evidence")
_NOISE = 0.03
_ACCURACY = {"match": "match", "differs": "differ", "not-comparable": "not comparable"}
_JUDGED = ("match", "differs")


def for_report(report: Report) -> Iterator[Section]:
    if (outcome := report.fix) is None:
        return
    effect, best = before_and_after(outcome), outcome.best_offer
    tone = "good" if outcome.steps and not (outcome.caution or best or harm_of(outcome.targets)) else "warning"
    effect.blocks = [Sentence(outcome.text, tone, headline=True), *effect.blocks]
    yield from (effect, *([offer_section(best, BEST_OFFER if outcome.steps else OFFERS)] if best else ()))
    yield from (
        changes(outcome),
        config_section(outcome.config_changes),
        *session_code(outcome),
        other_providers(outcome),
    )
    yield from (offer_section(offer, OFFERS) for offer in outcome.offers if offer is not best)
    yield remaining(outcome)
    yield Section("", [Sentence(written(outcome.output, bool(report.folder)))])


def written(output: str, is_folder: bool) -> str:
    if is_folder:
        return f"Wrote the folder {output}." if output else "No folder was written."
    return f"Wrote {output}." if output else "No model was written."


def config_section(changes: Sequence[str]) -> Section:
    return Section(f"In {GENAI_CONFIG}", [Code("\n".join(changes))])


def offer_section(offer: Offer, title: str) -> Section:
    advice = Sentence(f"{'If these sizes suit you, add' if offer.caution else 'Add'} {_flags(offer)}", "advice")
    title += f": {offer.part}" * bool(offer.part)
    return Section(title, [Items([*map(step_item, offer.steps)]), *sentences("warning", offer.caution), advice])


def before_and_after(outcome: FixOutcome) -> Section:
    together = f"All steps together: {_error_text(outcome.error)}" if outcome.error and len(outcome.steps) > 1 else ""
    notes = [Sentence(together), *sentences("warning", *outcome.unchecked)]
    if outcome.stages:
        table = Table(
            [_stage_row(each, bool(outcome.targets)) for each in outcome.stages], ("Stage", *_TARGET_COLUMNS[1:])
        )
        about = f"{len(outcome.targets)} targets" if outcome.targets else outcome.before.title
        return Section(f"Fix for {about}", [table, *notes])
    if outcome.targets:
        table = Table([_target_row(each) for each in outcome.targets], _TARGET_COLUMNS)
        return Section(f"Fix for {len(outcome.targets)} targets", [table, *notes])
    table = Table(_figures(outcome.before, outcome.after) if outcome.steps else [], ("", "Before", "After"), (1, 2))
    return Section(f"Fix for {outcome.before.title}", [table, *notes], outcome.before.evidence or "not started")


def _target_row(effect: SideEffect) -> tuple[str, ...]:
    before, after = effect.before, effect.after
    outputs = _ACCURACY.get(after.accuracy or "", "not run")
    old, new = _in_short(before), _in_short(after)
    return after.label, old, "as before" if new == old else new, _direction(effect), outputs, after.evidence or UNKNOWN


def _stage_row(effect: SideEffect, names_target: bool) -> tuple[str, ...]:
    after = effect.after
    return stage_title(after.part, after.phase) + f", {after.provider}" * names_target, *_target_row(effect)[1:]


def _in_short(standing: Standing) -> str:
    if standing.failure or (summary := standing.summary) is None:
        return "fails"
    pieces = counted(summary.device_partitions, "piece")
    parts = {
        "wrong outputs": standing.accuracy == "differs",
        "a fault is foreseen": standing.foreseen_faults,
        format_ms(standing.median_ms or 0): standing.median_ms,
        f"{format_share(summary.accelerated_share)} in {pieces}": summary.device_nodes,
        f"{counted(summary.fallback_nodes, 'node')} on the CPU": summary.fallback_nodes,
        f"{counted(summary.slow_nodes, 'slow node')}": summary.slow_nodes,
    }
    return (
        marked(", ".join(text for text, applies in parts.items() if applies), standing.evidence) or "nothing to place"
    )


def _direction(effect: SideEffect) -> str:
    if effect.is_worse:
        return "worse"
    before, after = effect.before, effect.after
    if before.faults == after.faults and before.median_ms and after.median_ms:
        return "better" if before.median_ms / after.median_ms > 1 + _NOISE else "same"
    is_seen = _in_short(before) != _in_short(after)
    return "better" if is_seen and gain_of([effect]) > (0, 0.0) else "same"


def changes(outcome: FixOutcome) -> Section:
    return Section("Changes", [Items([*map(step_item, outcome.steps)], numbered=True)])


def session_code(outcome: FixOutcome) -> list[Section]:
    """Settings are each target's own, and each part's."""
    if outcome.stages:
        own = (
            (each.after.part + f" on {each.after.provider}" * bool(outcome.targets), each) for each in outcome.stages
        )
        return [
            Section(f"Create the session for {name} like this", [Code(each.python, "python")]) for name, each in own
        ]
    titles = [f"Create the session for {each.after.label} like this" for each in outcome.targets]
    pairs = zip(titles or ["Create the session like this"], outcome.effects, strict=True)
    return [Section(title, [Code(each.python, "python")]) for title, each in pairs]


def other_providers(outcome: FixOutcome) -> Section:
    items = [
        Item(
            f"{', '.join(filter(None, (each.after.label, each.before.part)))}: {effect_of(each.before, each.after)}",
            "worse" * each.is_worse,
            "warning" if each.is_worse else "plain",
            each.after.evidence or "not started",
        )
        for each in outcome.other_providers
    ]
    alone = f"The changes were chosen for {outcome.before.title} alone. To weigh them all, use --for-all."
    return Section("On other providers", [Items(items), Sentence(alone if items else "", "note")])


def remaining(outcome: FixOutcome) -> Section:
    items = []
    for problem in outcome.remaining:
        notes = sentences("note", *(f"`{each.id}` is not used: {each.reason}." for each in problem.attempts))
        where = on_targets(problem.providers) if problem.providers else ""
        where = ", ".join(filter(None, (problem.part, where)))
        items.append(Item(problem.text, problem.code, tag=where, notes=notes + sentences("advice", problem.advice)))
    return Section("Still there", [Items(items)])


def step_item(step: FixStep) -> Item:
    kind = "setting" if not step.changes_model else "exact" if step.exact else "approximate"
    kind = f"{kind}, {step.part}" if step.part else kind
    notes = [
        *sentences("note", step.effect),
        *sentences("warning", step.harm),
        *sentences("warning", step.caveat and f"Approximate: {step.caveat}."),
        *sentences("note" if step.exact else "warning", _error_text(step.error) if step.error else ""),
        *sentences("note" if step.error else "warning", step.checked),
        *sentences("warning", *step.interface_changes),
    ]
    return Item(f"{step.text}.", step.id, "good" if step.exact else "warning", kind, notes=notes)


def _figures(before: Standing, after: Standing) -> list[tuple[str, str, str]]:
    """Title, before and after, for each figure that says something."""

    def from_summary(text: Callable[..., str]) -> Callable[[Standing], str]:
        return lambda standing: text(standing.summary) if standing.summary else ""

    figures: dict[str, Callable[[Standing], str]] = {
        "Runs": lambda standing: _runs(standing) if before.failure or after.failure else "",
        "Time, measured": lambda standing: format_ms(standing.median_ms) if standing.median_ms else "",
        "Measured with": lambda standing: standing.power_mode,
        "Nodes that fall back": from_summary(lambda summary: f"{summary.fallback_nodes:,}"),
        "Nodes off the fast path": from_summary(lambda summary: f"{summary.slow_nodes:,}"),
        "Compute accelerated": from_summary(lambda summary: format_share(summary.accelerated_share)),
        "Compiled graphs": lambda standing: f"{standing.compiled_graphs:,}" if standing.summary else "",
        "Crossing devices": from_summary(lambda summary: format_bytes(summary.crossing_bytes)),
        "Fallback cost, estimated": from_summary(lambda summary: format_ms(summary.fallback_cost_ms)),
        "Outputs against the CPU's": lambda standing: _ACCURACY.get(standing.accuracy or "", ""),
    }
    rows = [(title, figure(before), figure(after)) for title, figure in figures.items()]
    idle = ("", "0", format_bytes(0), format_ms(0))
    return [(title, old or UNKNOWN, new or UNKNOWN) for title, old, new in rows if old not in idle or new not in idle]


def _runs(standing: Standing) -> str:
    return "no" if standing.failure else "yes" if standing.accuracy else "it loads"


def effects_of(effects: Sequence[SideEffect]) -> str:
    """Of several targets, only those on which something changed are named."""
    texts = [(each, effect_of(each.before, each.after)) for each in effects]
    if len({(each.after.provider, text) for each, text in texts}) == 1:
        return texts[0][1]
    changed = (f"{each.after.label}: {_continuing(text)}" for each, text in texts if _direction(each) != "same")
    return " ".join(changed) or "It changes nothing on any target."


def harm_of(effects: Sequence[SideEffect]) -> str:
    hurt = [each.after.label for each in effects if each.is_worse]
    return f"It is worse on {listed(hurt, len(hurt))}." if hurt else ""


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def effect_of(before: Standing, after: Standing) -> str:
    """What changed on one provider, as a sentence."""
    if after.failure:
        return "It still fails." if before.failure else f"It now fails. {after.failure}"
    parts = ["it now runs" if after.accuracy else "it now loads"] if before.failure else []
    if before.foreseen_faults != after.foreseen_faults:
        count = counted(after.foreseen_faults, "fault is", "faults are") if after.foreseen_faults else "no fault is"
        parts.append(f"{count} foreseen (before: {before.foreseen_faults:,})")
    if "differs" in (before.accuracy, after.accuracy) and after.accuracy in _JUDGED:
        still = "still " if before.accuracy == "differs" else "" if before.failure else "now "
        parts.append(f"its outputs are {still}wrong" if after.accuracy == "differs" else "its outputs are now right")
    if before.median_ms and after.median_ms:
        ratio = before.median_ms / after.median_ms
        change = f"{ratio:.2f}× as fast" if abs(ratio - 1) > _NOISE else "no change"
        parts.append(f"it takes {format_ms(after.median_ms)} instead of {format_ms(before.median_ms)} ({change})")
    if before.summary and after.summary and before.summary != after.summary:
        parts += _placement_changes(before.summary, after.summary)
    text = listed(parts, 6) or "placement is the same"
    return f"{text[0].upper()}{text[1:]}."


def _placement_changes(old: PlacementSummary, new: PlacementSummary) -> list[str]:
    def moved(before: int, after: int, one: str, many: str) -> list[str]:
        now = counted(after, f"node {one}", f"nodes {many}") if after else f"no node {one}"
        return [f"{now} (before: {before:,})"] if before != after else []

    costs = [format_ms(summary.fallback_cost_ms) for summary in (old, new)]
    return (
        moved(old.fallback_nodes, new.fallback_nodes, "falls back", "fall back")
        + moved(old.slow_nodes, new.slow_nodes, "is off the fast path", "are off the fast path")
        or moved(old.host_nodes, new.host_nodes, "does shape arithmetic", "do shape arithmetic")
        or [f"the estimated fallback cost is {costs[1]} (before: {costs[0]})"] * (costs[0] != costs[1])
    )


def _error_text(error: OutputError) -> str:
    tried = f"on {counted(error.inputs_tried, 'set')} of inputs"
    if not error.largest:
        return f"Outputs are identical {tried}."
    share = f"{error.relative:.1%}" if error.relative >= 0.001 else f"{error.relative:.1e} of their size"
    return f"Outputs move by {share} (at most {error.largest:.3g} in one element) {tried}."


def _flags(offer: Offer) -> str:
    flags = [pin_flags(offer.pin, offer.part)] * bool(offer.pin)
    flags += [f"--freeze {shlex.quote(name)}" for name in offer.freeze]
    return " ".join(flags + ["--allow-approximate"] * offer.approximate)


def headline(outcome: FixOutcome) -> str:
    after = outcome.after
    is_unrun = outcome.unchecked and not (outcome.targets or after.accuracy or after.failure)
    stopped = "" if outcome.is_complete else "Stopped early: this is the best found so far. "
    return f"{stopped}{_result(outcome)}{' It was not run on the emulator.' if is_unrun else ''}"


def _result(outcome: FixOutcome) -> str:
    where = f"these {len(outcome.targets)} targets" if outcome.targets else outcome.before.title
    if outcome.steps:
        kept = counted(len(outcome.steps), "change") if outcome.changes_model else "other session settings"
        if outcome.stages and outcome.changes_model:
            kept += (
                f" to {listed(list(dict.fromkeys(f'`{x.part}`' if x.part else 'the config' for x in outcome.steps)))}"
            )
        left = f"{counted(len(outcome.remaining), 'problem remains', 'problems remain')}." * bool(outcome.remaining)
        repaired = sum(len(step.repairs) for step in outcome.steps)
        parts = [f"Repaired {counted(repaired, 'fault')} in the file." * bool(repaired)]
        if offer := outcome.best_offer:
            parts.append(f"What helps most on {where} needs your consent to {_consent([offer])}.")
        if outcome.targets:
            parts.append(_over_all(outcome.targets, kept))
        else:
            effect = _continuing(_main_effect(outcome))
            parts.append(f"So far, with {kept}, {effect}" if offer else f"On {where}, with {kept}, {effect}")
        return " ".join(filter(None, (*parts, "" if offer else left, outcome.caution)))
    if outcome.offers:
        return f"Nothing was changed: what helps on {where} needs your consent to {_consent(outcome.offers)}."
    if outcome.remaining:
        return f"Nothing that was tried helps on {where}."
    may_be_tuned = not outcome.targets and outcome.before.evidence == "hardware"
    return f"There is nothing to fix on {where}." + " `onnxscope tune` may still make it faster." * may_be_tuned


def _main_effect(outcome: FixOutcome) -> str:
    """In a folder, it is that on a stage which is still faulty, or else on the one that gains most."""
    if not outcome.stages:
        return effect_of(outcome.before, outcome.after)
    telling = sorted(outcome.stages, key=lambda each: (each.after.faults, gain_of([each])), reverse=True)
    changed = (effect_of(each.before, each.after) for each in telling if each.before != each.after)
    return next(changed, "") or next(
        (step.effect for step in reversed(outcome.steps) if step.effect), "It is the same."
    )


def _over_all(targets: Sequence[SideEffect], kept: str) -> str:
    better = sum(_direction(each) == "better" for each in targets)
    failing = [each.after.label for each in targets if each.after.failure and not each.is_worse]
    text = f"With {kept}, the model does better on {better or 'none'} of {len(targets)} targets"
    text += f". {harm}" if (harm := harm_of(targets)) else ", and worse on none."
    wrong = [each.after.label for each in targets if each.after.accuracy == "differs" and not each.is_worse]
    text += f" It still fails on {listed(failing)}." * bool(failing)
    return text + f" Its outputs are wrong on {listed(wrong)}." * bool(wrong)


def _consent(offers: Sequence[Offer]) -> str:
    needs = {"pinned dimensions": "pin", "frozen inputs": "freeze", "an approximate rewrite": "approximate"}
    return listed([text for text, field in needs.items() if any(getattr(offer, field) for offer in offers)])
