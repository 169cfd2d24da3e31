"""The flags that every model command shares, and the request that they make."""

import functools
import gc
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from typer import Argument, Option

from ...model.collector import collector_paused
from ...model.defaults import DEFAULT_NEW_TOKENS, DEFAULT_PROMPT_TOKENS, DEFAULT_STEPS
from ...model.errors import InputError
from ...model.folders.results import Phase
from ...model.inputs.recipe import ImageRecipe
from ...model.units import parse_bytes, parse_sizes
from ...runtime.logs import log_about
from ...runtime.results import OptimizationLevel, SessionSettings
from ...workflows.request import DEFAULT_TIMEOUT_S, Request

if TYPE_CHECKING:
    from ._job import ModelJob

Number = TypeVar("Number", int, float)
Job: TypeAlias = "ModelJob"
"""By name, since importing it would slow every start."""
AsJson = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="An ONNX file, or a language model's or pipeline's folder.")]
ReportPath = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help="Write the report: .json, .html, .md, .trace.json, .zip and more."),
]
ShareValues = Annotated[
    bool, Option("--share-values", help="Let a .zip bundle hold your inputs or weights, if the fault needs them.")
]


def _many(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def _for_folders(*names: str, **details: Any) -> Any:
    return Option(*names, show_default=False, rich_help_panel="For a folder", **details)


def make_request(
    model: Path,
    provider: Annotated[
        list[str] | None, _many("-p", "--provider", metavar="ID", help="ID[:N][@RUNTIME], or all. See `providers`.")
    ] = None,
    dim: Annotated[list[str] | None, _many(metavar="NAME=N", help="Pin a dimension, for the partitioner too.")] = None,
    run_dim: Annotated[list[str] | None, _many(metavar="NAME=N", help="A free dimension's size for the run.")] = None,
    inputs: Annotated[
        list[str] | None, _many(metavar="[NAME=]FILE", help="Input values: .npz, .npy, .pb or an image.")
    ] = None,
    image_mean: Annotated[str, _many(metavar="R,G,B", help="Taken from an image's pixels, which are 0 to 1.")] = "",
    image_std: Annotated[str, _many(metavar="R,G,B", help="What an image's pixels are then divided by.")] = "",
    image_resize: Annotated[str, _many(metavar="N|H,W", help="An image's shorter side, or both, before a crop.")] = "",
    option: Annotated[list[str] | None, _many(metavar="KEY=VALUE", help="A provider or session option.")] = None,
    level: Annotated[
        OptimizationLevel | None, Option(help="ONNX Runtime's optimization level. For most providers it is all.")
    ] = None,
    disable: Annotated[list[str] | None, _many(metavar="PASS", help="Switch off one of ONNX Runtime's passes.")] = None,
    custom_ops: Annotated[list[Path] | None, _many(metavar="LIBRARY", help="A library of custom operators.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="For generated inputs.")] = 0,
    timeout: Annotated[float, Option(metavar="S", help="Seconds that one step may take.")] = DEFAULT_TIMEOUT_S,
    part: Annotated[str, _for_folders(metavar="NAME", help="Only this one of its models.")] = "",
    phase: Annotated[Phase | None, _for_folders(help="Only this phase of a language model.")] = None,
    prompt_tokens: Annotated[
        int | None, _for_folders(metavar="N", help=f"The prompt's length. Usually {DEFAULT_PROMPT_TOKENS}.")
    ] = None,
    new_tokens: Annotated[
        int | None, _for_folders(metavar="N", help=f"How many to generate. Usually {DEFAULT_NEW_TOKENS}.")
    ] = None,
    max_length: Annotated[
        int | None, _for_folders(metavar="N", help="The tokens that the cache is made for, in place of the config's.")
    ] = None,
    steps: Annotated[
        int | None, _for_folders(metavar="N", help=f"A diffusion pipeline's steps. Usually {DEFAULT_STEPS}.")
    ] = None,
    memory: Annotated[str, _for_folders(metavar="SIZE", help="What it must fit in, such as 8GB.")] = "",
    trust_config: Annotated[
        bool, _for_folders("--trust-config", help="Load the libraries, and files outside it, that its config names.")
    ] = False,
) -> Request:
    return Request(
        model=model,
        providers=provider or [],
        dims=_sizes("--dim", dim),
        run_dims=_sizes("--run-dim", run_dim),
        inputs=inputs or [],
        settings=SessionSettings(dict(_pair("--option", each) for each in option or ()), level, disable or []),
        custom_op_libraries=custom_ops or [],
        timeout=timeout,
        seed=seed,
        images=ImageRecipe(
            _numbers("--image-mean", image_mean, float),
            _numbers("--image-std", image_std, float),
            _numbers("--image-resize", image_resize, int),
        ),
        part=part,
        phase=phase,
        prompt_tokens=prompt_tokens,
        new_tokens=new_tokens,
        max_length=max_length,
        steps=steps,
        memory_bytes=_memory(memory),
        trust_config=trust_config,
    ).require_valid()


def _memory(text: str) -> int | None:
    if text and parse_bytes(text) is None:
        raise InputError(f"--memory takes a size with its unit, such as 8GB or 512MiB, not '{text}'.")
    return parse_bytes(text)


def _pair(flag: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f"{flag} takes KEY=VALUE, not '{text}'.")
    return key.strip(), value


def _numbers(flag: str, text: str, kind: type[Number]) -> tuple[Number, ...]:
    try:
        return tuple(map(kind, text.split(","))) if text else ()
    except ValueError as error:
        raise InputError(
            f"{flag} takes {'whole ' * (kind is int)}numbers with commas between, not '{text}'."
        ) from error


def _sizes(flag: str, texts: list[str] | None) -> dict[str, int]:
    lists = size_lists(flag, texts)
    for name in (name for name, sizes in lists.items() if len(sizes) > 1):
        raise InputError(f"{flag} takes one size for {name} here. Only `profile --run-dim` takes several.")
    return {name: sizes[0] for name, sizes in lists.items()}


def size_lists(flag: str, texts: list[str] | None) -> dict[str, list[int]]:
    lists = {}
    for text in texts or ():
        name, _, sizes = text.rpartition("=")
        if not name.strip() or not (parsed := parse_sizes(sizes)):
            raise InputError(f"{flag} takes NAME=N with a whole number, such as batch=1, not '{text}'.")
        lists[name.strip()] = parsed
    return lists


def with_request_flags(function: Callable[..., None], *extra: inspect.Parameter) -> Callable[..., None]:
    """Give a command the flags of `make_request`. Its first parameter gets their values by name, as a dict.

    A command that declares one of those flags itself gets it as its own.
    """
    own = list(inspect.signature(function).parameters.values())[1:]
    flags = list(inspect.signature(make_request).parameters.values())[1:]
    shared = [flag for flag in flags if all(flag.name != each.name for each in own)]

    @functools.wraps(function)
    def command(**values: Any) -> None:
        function({parameter.name: values.pop(parameter.name) for parameter in (*shared, *extra)}, **values)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*extra[:1], *shared[:1], *own)]
    parameters += [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*extra[1:], *shared[1:])]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def model_command(function: Callable[..., None]) -> Callable[..., None]:
    """Make a command of `function(job: ModelJob, **own flags)`.

    It gains MODEL, the shared flags and --json, and -o for the report unless it has an `output` of its own.
    """
    keyword = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    extra = [keyword("model", annotation=ModelPath), keyword("as_json", annotation=AsJson, default=False)]
    if "output" not in inspect.signature(function).parameters:
        extra.append(keyword("report_path", annotation=ReportPath, default=None))
        extra.append(keyword("share_values", annotation=ShareValues, default=False))

    @functools.wraps(function)
    def start(flags: dict[str, Any], **own: Any) -> None:
        as_json, report_path = flags.pop("as_json"), flags.pop("report_path", None)
        share_values = flags.pop("share_values", False)
        request = make_request(**flags)
        log_about(request.model)
        with _first_worker_starting(request):
            job = _job(request, as_json, report_path, share_values)
            if report_path:
                _check_report_path(report_path, request, own)
            function(job, **own)

    return with_request_flags(start, *extra)


def _check_report_path(path: Path, request: Request, own_flags: dict[str, Any]) -> None:
    """Every file that a command's own flags name is one that it reads."""
    from ...workflows.destinations import sources_of
    from ...workflows.exporting import check_export

    values = (each for value in own_flags.values() for each in (value if isinstance(value, list) else [value]))
    check_export(path, sources_of(request, *(each for each in values if isinstance(each, Path))))


def _first_worker_starting(request: Request) -> AbstractContextManager[None]:
    """A worker takes about as long to start as this process takes over its imports, so the two go side by side."""
    from ...runtime.default_provider import remembered_default
    from ...runtime.targets import resolve_target

    if request.providers:
        spec = request.providers[0]
    elif remembered := remembered_default():
        spec = remembered.id
    else:
        return nullcontext()
    try:
        return resolve_target(spec, request.settings).worker_started_early()
    except InputError:  # The workflow raises it again.
        return nullcontext()


def _job(request: Request, as_json: bool, report_path: Path | None, share_values: bool) -> "ModelJob":
    with collector_paused():
        from ...workflows import analysis  # noqa: F401 - every model command needs it
        from ._job import ModelJob

        gc.freeze()
    return ModelJob(request, as_json, report_path, share_values)
