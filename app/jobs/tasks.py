"""The functions that the window runs as jobs, as in `Job("Fixing", tasks.fix, request)`.

Importing them would load onnx into the window. So the imports below are real for the type checker only, and the window
gets a stand-in that has just the function's module and name. To offer another function, import it there.
"""

import ast
from collections.abc import Iterator, Sequence
from importlib.util import resolve_name
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

from ...runtime.results import Chip, ProviderStatus

# ruff: noqa: F401
if TYPE_CHECKING:
    from ...profiler.tensors.keeping import restore_kept
    from ...report.storage import load_report
    from ...workflows.accuracy import check_outputs
    from ...workflows.comparing import compare, compare_with_saved
    from ...workflows.copying import save_copy, save_text
    from ...workflows.exporting import export, issue_text, stage_bundle
    from ...workflows.fixing import fix, save_draft
    from ...workflows.inspection import inspect
    from ...workflows.passes import passes
    from ...workflows.profiling import open_profile, profile
    from ...workflows.provider_check.checker import check_providers
    from ...workflows.quantizing.measuring import measure_quantized
    from ...workflows.quantizing.quantizer import quantize
    from ...workflows.reducing.reducer import reduce
    from ...workflows.runtimes import (
        add_plugin,
        add_runtime,
        clear_cache,
        describe_catalog,
        describe_runtimes,
        download_provider,
        remove_plugin,
        remove_runtime,
    )
    from ...workflows.splitting import split
    from ...workflows.tensors import read_tensor, save_array
    from ...workflows.tuning.tuner import tune
    from ...workflows.weight_changes import digest_weights


class Survey(NamedTuple):
    statuses: list[ProviderStatus]
    default: str
    chips: Sequence[Chip] = ()


def survey_machine(asks_others: bool = False) -> Survey:
    from ...runtime.availability import list_providers
    from ...runtime.chips import find_chips
    from ...runtime.default_provider import default_provider

    statuses = list_providers(None if asks_others else ())
    return Survey(statuses, default_provider(statuses), find_chips(statuses))


def _stand_ins() -> Iterator[tuple[str, object]]:
    block = next(each for each in ast.parse(Path(__file__).read_bytes()).body if isinstance(each, ast.If))
    for line in block.body:
        assert isinstance(line, ast.ImportFrom)
        module = resolve_name("." * line.level + (line.module or ""), __package__)
        for each in line.names:
            yield each.asname or each.name, SimpleNamespace(__module__=module, __name__=each.name)


globals().update(_stand_ins())
