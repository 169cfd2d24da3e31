"""The rates that a device reaches through its provider, measured once and kept."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from onnx import helper
from pydantic import TypeAdapter

from ...model.errors import InputError
from ...model.files import key_of, write_atomically
from ...runtime.home import cache_folder
from ...runtime.results import Environment, ProviderError
from ...runtime.session import Operands, Session
from ...runtime.skipping import skipping
from .probes import repeated
from .results import DeviceRates

_KEPT_FOR_S = 7 * 24 * 3600
_SECONDS_A_PROBE = 0.08
_LONG_ENOUGH_MS = 3.0
_MOST_REPEATS = 16
_MATRIX_SIDES = (128, 256, 512, 1024, 2048, 4096)
# Three of the largest are beyond any cache, and one is within WebGPU's limit for a buffer.
_VECTOR_BYTES = (2**20, 2**22, 2**25, 120 * 2**20)
_TRANSFER_BYTES = 2**24


def device_rates(
    session: Session, environment: Environment, dtypes: set[str], is_emulated: bool = False, is_quiet: bool = True
) -> DeviceRates:
    """`dtypes` are those whose roof is wanted besides float32's. What the provider refuses is left out.

    Rates measured on a machine that is not quiet are too low, so they are not kept.
    """
    key = key_of(environment, session.worker.describe().processor, session.target.session_spec().threads)
    path = cache_folder("rates") / f"{key}.json"
    rates = _load(path)
    before = asdict(rates)
    # An emulator's rates are never judged by, and each size costs it seconds.
    sizes = slice(1, 2) if is_emulated else slice(None)
    if not rates.flops:
        rates.memory_bytes = _bandwidth(session, _VECTOR_BYTES[sizes])
        _measure_overheads(session, rates)
    for dtype in sorted(({"float32"} | dtypes) & {"float32", "float16", "int8"} - rates.flops.keys()):
        rates.flops[dtype] = _compute_rate(session, dtype, _MATRIX_SIDES[sizes])
    if asdict(rates) != before and (is_quiet or is_emulated):
        with suppress(OSError, InputError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(asdict(rates)))
    # A refusal is kept as 0, so that it is not tried again.
    rates.flops = {dtype: rate for dtype, rate in rates.flops.items() if rate > 0}
    return rates


def _load(path: Path) -> DeviceRates:
    with suppress(OSError, ValueError):
        if time.time() - path.stat().st_mtime < _KEPT_FOR_S:
            return TypeAdapter(DeviceRates).validate_json(path.read_bytes())
    return DeviceRates()


def _bandwidth(session: Session, sizes: Sequence[int]) -> float | None:
    """The last size counts, not the best: a small one is served by a cache."""
    rate = None
    for size in sizes:
        vector = ("float32", [size // 4096, 1024])
        if not (time_ms := _time(session, "Add", {"a": vector, "b": vector}, _repeats(3 * size, rate))):
            break
        rate = 3 * size / time_ms * 1000
        if time_ms > _LONG_ENOUGH_MS:
            break
    return rate


def _compute_rate(session: Session, dtype: str, sides: Sequence[int]) -> float:
    op_type, left = ("MatMulInteger", "uint8") if dtype == "int8" else ("MatMul", dtype)
    best = 0.0
    for side in sides:
        operands, flops = {"a": (left, [side, side]), "b": (dtype, [side, side])}, 2 * side**3
        if not (time_ms := _time(session, op_type, operands, _repeats(flops, best))):
            break
        best = max(best, flops / time_ms * 1000)
        if time_ms > _LONG_ENOUGH_MS:
            break
    return best


def _measure_overheads(session: Session, rates: DeviceRates) -> None:
    if not session.provider.compiles:
        rates.launch_ms = _time(session, "Add", {"a": ("float32", [4]), "b": ("float32", [4])}, _MOST_REPEATS)
    with skipping("Timing copies to and from the device"):
        if (times := session.time_transfers(_TRANSFER_BYTES)).upload_ms:
            rates.upload_bytes = _TRANSFER_BYTES / times.upload_ms * 1000
            rates.readback_bytes = _TRANSFER_BYTES / times.readback_ms * 1000
            rates.round_trip_ms = times.round_trip_ms


def _repeats(amount: float, rate: float | None) -> int:
    """Enough to keep the device busy for longer than it takes to start a run."""
    return max(1, min(_MOST_REPEATS, int(_LONG_ENOUGH_MS / 1000 * (rate or 0) / amount)))


def _time(session: Session, op_type: str, operands: Operands, count: int) -> float | None:
    node = helper.make_node(op_type, list(operands), ["result"])
    compiles = session.provider.compiles
    count = 1 if compiles else count
    model = repeated(node, count, operands, keep_results=compiles)
    try:
        time_ms = session.with_model(model).time_on_device(operands, _SECONDS_A_PROBE).run_ms
    except ProviderError:
        return None
    return max(time_ms, 1e-3) / count
