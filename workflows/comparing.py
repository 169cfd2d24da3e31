"""Models, providers, devices, runtimes or option sets side by side, on the same inputs."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..model.defaults import DEFAULT_MAX_ERROR
from ..model.errors import InputError
from ..model.inputs.samples import sample_files
from ..profiler.comparison.results import AgainstFirst
from ..report.document import Report
from ..report.storage import is_report, load_report
from .accuracy import check_accuracy
from .against_first import Contender, hold_against_first, hold_other_stages
from .analysis import Analysis
from .placing import measured_runs, place_all
from .profiling import measure_app_use, measure_whole_folder, time_run
from .request import Observer, Request, check_max_error
from .runs import LiveRun
from .same_inputs import SameInputs
from .same_text import hold_texts, prompts_for
from .side_by_side import combine_reports, compare_runs


def compare(
    request: Request,
    observer: Observer | None = None,
    others: Sequence[Path] = (),
    seconds: float | None = None,
    data: Path | None = None,
    max_error: float = DEFAULT_MAX_ERROR,
    no_run: bool = False,
    names: Mapping[Path, str] = {},
) -> Report:
    """A lone provider is compared with the CPU. `others` are saved reports, or further models to measure alike.

    `request.model` may be a saved report too. `seconds` is how long to time each run for, and `data` a folder of
    samples. With `no_run`, the models are only placed. `names` tell apart files that have the same name.
    """
    paths, observer = [Path(request.model), *map(Path, others)], observer or Observer()
    # A damaged report is refused before anything is measured.
    saved = {path: load_report(path) for path in paths if is_report(path)}
    check_max_error(max_error, observer)
    _require_valid(data, no_run, is_first_saved=paths[0] in saved)
    if len(paths) == 1 and not saved:
        request = _with_a_rival(request, cpu_first=data is not None)
        if data is None:
            with Analysis(request, observer) as analysis:
                _measure(analysis, seconds, no_run)
                return analysis.report
    models, held = [path for path in paths if path not in saved], {}
    with ExitStack() as opened:
        contenders, every_stage, measured = dict[int, list[Contender]](), list[Contender](), list[Report]()
        observer.progress("Reading the models")
        prompts = prompts_for(request, models, data)
        inputs = _read(request, observer, models, data) if models and not prompts else None
        for index, model in enumerate(models):
            analysis = Analysis(replace(request, model=model), observer, inputs.workloads[index] if inputs else None)
            every_stage += _measure(opened.enter_context(analysis), seconds, no_run)
            contenders[index] = [each for each in every_stage if each[0] is analysis]
            measured.append(analysis.report)
        if models and not no_run and paths[0] not in saved:
            held = _hold_all(contenders, inputs, max_error) if inputs else hold_texts(contenders, prompts, max_error)
            others_held = (each for each in every_stage if id(each[1].result) in held)
            for other in others_held if inputs else ():
                hold_other_stages(contenders[0][0], other, every_stage, held[id(other[1].result)])
    reports = [saved.get(path) or measured.pop(0) for path in paths]
    report = combine_reports(list(zip(paths, reports, strict=True)), held, names)
    if data and models:
        report.sources.paths += (str(file.absolute()) for files in sample_files(data).values() for file in files)
    return report


def compare_with_saved(report: Report, path: Path, others: list[Path]) -> Report:
    """A report in hand, of the file at `path`, against saved ones. Nothing is run."""
    return combine_reports([(path, report), *((other, load_report(other)) for other in others)])


def _require_valid(data: Path | None, no_run: bool, is_first_saved: bool) -> None:
    if data and no_run:
        raise InputError("--data needs the models to be run. Leave out --no-run or --data.")
    if data and is_first_saved:
        raise InputError("A saved report cannot be run on --data. Name a model first.")


def _with_a_rival(request: Request, cpu_first: bool) -> Request:
    if len(request.providers) > 1:
        return request
    if request.providers in ([], ["cpu"]):
        raise InputError("A comparison needs two runs. Name another provider with -p, another model or a saved report.")
    return replace(request, providers=["cpu", *request.providers] if cpu_first else [*request.providers, "cpu"])


def _read(request: Request, observer: Observer, models: list[Path], data: Path | None) -> SameInputs:
    inputs = SameInputs(request, models, data)
    for done in inputs.check_samples():
        observer.progress("Reading the samples", done)
    return inputs


def _measure(analysis: Analysis, seconds: float | None, no_run: bool) -> list[Contender]:
    """Of every stage."""

    def measure(run: LiveRun) -> None:
        time_run(run, seconds=seconds, isolate=False)
        if run.workload is analysis.workload:
            measure_app_use(run, seconds)

    contenders, stages = list[Contender](), analysis.stages()
    # With nothing to time, the targets can be asked side by side.
    placed = [(stage, stage.add_run(target)) for target in analysis.targets for stage in stages] if no_run else []
    place_all([run for _, run in placed])
    for stage, run in placed or measured_runs(stages, measure):
        if not no_run:
            check_accuracy(stage, run)
        contenders.append((stage, run))
        if stage is stages[-1]:
            # What it holds on to, on a GPU above all, must not weigh on the next.
            analysis.worker(run.target).stop()
            analysis.report.comparison = compare_runs(analysis.report)
            analysis.publish()
    if analysis.folder:
        if not no_run:
            measure_whole_folder(analysis, seconds)
        analysis.report.comparison = compare_runs(analysis.report)
        analysis.publish()
    return contenders


def _hold_all(contenders: dict[int, list[Contender]], inputs: SameInputs, max_error: float) -> dict[int, AgainstFirst]:
    """By the identity of each run's result."""
    first, held = contenders[0][0], {}
    for index, runs in contenders.items():
        for analysis, run in (each for each in runs if each is not first):
            if why := inputs.mismatches.get(index):
                held[id(run.result)] = AgainstFirst("not-comparable", text=why, max_error=max_error)
            else:
                held[id(run.result)] = hold_against_first(first, (analysis, run), inputs, max_error)
                analysis.worker(run.target).stop()
    return held
