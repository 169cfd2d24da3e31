"""What lists and menus call results and changes of a request."""

from datetime import date, datetime
from pathlib import PurePath

from ...model.units import counted, format_ms, format_shape, listed
from ...report.document import Report
from ...runtime.results import SessionSettings
from ...workflows.request import Request

_MOST_SIZES = 4


def describe_runs(report: Report, basis: Request, settings: dict[str, SessionSettings]) -> str:
    """What tells this result from the version's others, and its providers. Empty if it has no run."""
    if not report.runs:
        return ""
    titles = list({run.provider: run.title or run.provider for run in report.runs}.values())
    parts = [_sizes(sizes, how) for sizes, how in ((basis.dims, "pinned"), (basis.run_dims, "free")) if sizes]
    lengths = {"prompt": basis.prompt_tokens, "new": basis.new_tokens, "max length": basis.max_length}
    lengths["steps"] = basis.steps
    parts += [f"{name} {count:,}" for name, count in lengths.items() if count]
    parts += ["config trusted"] * basis.trust_config
    parts += [PurePath(each).name for each in basis.inputs]
    for each in settings.values():
        parts += [f"{key}={value}" for key, value in each.options.items()]
        parts += [f"level {each.level}"] if each.level else []
        parts += [f"no {name}" for name in each.disabled_passes]
        parts += [f"{counted(len(each.force_cpu), 'node')} forced"] if each.force_cpu else []
    providers = ", ".join(titles) if len(titles) < 3 else counted(len(titles), "provider")
    return " · ".join(filter(None, (", ".join(dict.fromkeys(parts)), providers)))


def _sizes(sizes: dict[str, int], how: str) -> str:
    if len(sizes) == 1:
        return "".join(f"{name} = {size}{', free' * (how == 'free')}" for name, size in sizes.items())
    return f"{format_shape(list(sizes.values())) if len(sizes) <= _MOST_SIZES else counted(len(sizes), 'size')} {how}"


def describe_contents(report: Report) -> str:
    runs = report.runs
    times = [run.timing for run in runs if run.timing]
    time = format_ms(times[0].median_ms) + " emulated" * times[0].emulated if len(runs) == len(times) == 1 else "timing"
    parts = {
        "failed": any(run.error for run in runs),
        "generation": report.generations,
        time: times,
        "fix": report.fix,
        "tuning": report.tuning,
        "quantization": report.quantization,
        "comparison": report.comparison,
        "accuracy": any(run.accuracy for run in runs),
        "passes": any(run.pass_analysis for run in runs),
        "placement": any(run.summary for run in runs),
    }
    return ", ".join(name for name, is_there in parts.items() if is_there)


def describe_comparison(report: Report) -> tuple[str, str]:
    """A title, and the outcome."""
    if report.comparison is None:
        return "", ""
    return listed([entry.label for entry in report.comparison.entries]), report.comparison.text.replace("`", "")


def describe_time(seconds: float) -> str:
    when = datetime.fromtimestamp(seconds)
    return f"Today, {when:%H:%M}" if when.date() == date.today() else f"{when.day} {when:%b %Y, %H:%M}"


def _lengths(request: Request) -> tuple[int | None, ...]:
    return request.prompt_tokens, request.new_tokens, request.max_length


def describe_step(before: Request, after: Request) -> str:
    """What follows "Undo" in the menu."""
    old, new = before.settings, after.settings
    switched = set(old.disabled_passes) ^ set(new.disabled_passes)
    pinned = [name for name, size in after.dims.items() if before.dims.get(name) != size]
    steps = {
        f"choosing {listed(after.providers)}": before.providers != after.providers,
        f"pinning {listed(pinned, 2)}": pinned,
        "unpinning": before.dims != after.dims,
        "changing sizes": before.run_dims != after.run_dims,
        "changing the numbers of tokens": _lengths(before) != _lengths(after),
        "changing the steps": before.steps != after.steps,
        "trusting the config" if after.trust_config else "distrusting the config": (
            before.trust_config != after.trust_config
        ),
        "changing the inputs": before.inputs != after.inputs,
        "changing the operator libraries": before.custom_op_libraries != after.custom_op_libraries,
        f"switching {listed(sorted(switched), 2)}": switched,
        "changing the optimization level": old.level != new.level,
        "changing the nodes forced onto the CPU": old.force_cpu != new.force_cpu,
    }
    return next((name for name, is_so in steps.items() if is_so), "changing the provider's options")
