"""Generating with onnxruntime-genai, which brings up an ONNX Runtime of its own beside the worker's."""

from __future__ import annotations

import importlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .. import messages
from ..devices import devices_of, in_the_code_page
from ..host import Host
from ..stopwatch import Stopwatch
from ..values import Values, load_values, save_values
from . import perform
from .app_use import meter_for

_models: list[Any] = []


def _genai() -> Any:
    return importlib.import_module("onnxruntime_genai")


@perform.register
def _load(task: messages.LoadGenai, host: Host) -> messages.GenaiLoaded:
    host.enter("start")
    genai = _genai()
    if silence := getattr(genai, "disable_telemetry_events", None):
        silence()
    if library := not host.is_built_in and host.device and host.device.ep_metadata.get("library_path"):
        genai.register_execution_provider_library(host.name, in_the_code_page(library))
    config = json.loads(task.config)
    for options in _options_of(task.provider, config):
        _name_the_device(options, host)
    folder = _own_folder(task, config, host)
    host.enter("load")
    meter = meter_for(task.metered)
    before, started = meter.read_memory(), time.perf_counter()
    _models[:] = [genai.Model(folder)]
    return messages.GenaiLoaded(time.perf_counter() - started, genai.__version__, before, meter.read_memory())


def _options_of(provider: str, value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        listed = value.get("provider_options")
        for entry in listed if isinstance(listed, list) else ():
            if isinstance(entry, dict) and isinstance(entry.get(provider), dict):
                yield entry[provider]
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _options_of(provider, each)


def _name_the_device(options: dict[str, Any], host: Host) -> None:
    """So that it takes the one that the worker bound, and that the result names."""
    for key, value in host.unlisted.options.items():
        options.setdefault(key, value)
    if number := int(options.get(host.binding.nvidia_number_option, 0)):
        _genai().set_current_gpu_device_id(number)
    if not host.is_built_in and host.device and len(devices_of(host.name)) > 1:
        chip = host.device.device
        wanted = {"device_type": chip.type.name, "vendor_id": chip.vendor_id, "device_id": chip.device_id}
        options["device_filtering_options"] = {f"hardware_{key}": value for key, value in wanted.items()}


def _own_folder(task: messages.LoadGenai, config: dict[str, Any], host: Host) -> str:
    """It reads no config but the one beside the models, and providers write caches there too."""
    folder = os.path.basename(tempfile.mkdtemp(prefix="genai-", dir="."))
    for name in (*task.linked, *task.copied):
        host.enter("start")
        source, place = os.path.abspath(os.path.join(task.folder, name)), os.path.join(folder, name)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        if not (name in task.linked and _link(source, place)):
            shutil.copyfile(source, place)
    with open(os.path.join(folder, "genai_config.json"), "w", encoding="utf-8", errors="replace") as file:
        json.dump(config, file, ensure_ascii=False)
    return folder


def _link(source: str, place: str) -> bool:
    with suppress(OSError):
        if sys.platform != "win32":
            os.symlink(source, place)
            return True
        # There, symbolic links take a privilege, and a hard link to a read-only file could not be removed.
        if os.access(source, os.W_OK):
            os.link(os.path.realpath(source), place)
            return True
    return False


@perform.register
def _generate(task: messages.GenerateGenai, host: Host) -> list[messages.GenaiSteps]:
    watch, others = Stopwatch(host.enter), load_values(task.inputs) if task.inputs else {}
    return [_generate_once(task, others, watch) for _ in range(task.count)]


def _generate_once(task: messages.GenerateGenai, others: Values, watch: Stopwatch) -> messages.GenaiSteps:
    genai = _genai()
    settings = genai.GeneratorParams(_models[0])
    settings.set_search_options(**task.search)
    prompt = np.array(task.prompt, np.int32)
    started = time.perf_counter()
    generator = genai.Generator(_models[0], settings)
    done = messages.GenaiSteps([], [], (time.perf_counter() - started) * 1000, [])
    logits: list[np.ndarray] = []

    def give_prompt() -> None:
        if not others:
            return generator.append_tokens(prompt)
        inputs = genai.NamedTensors()
        for name, value in (*others.items(), ("input_ids", prompt[None])):
            inputs[name] = value
        generator.set_inputs(inputs)

    def choose() -> None:
        generator.generate_next_token()
        done.tokens.append(int(generator.get_next_tokens()[0]))

    def force() -> None:
        scores = np.array(generator.get_logits())
        logits.append(scores.reshape(-1, scores.shape[-1])[-1])
        done.tokens.append(int(logits[-1].argmax()))
        if len(logits) < task.steps:
            _force(generator, scores, (task.forced or done.tokens)[len(logits) - 1], task.end_tokens)

    step = force if task.save_to else choose
    for index in range(task.steps):
        done.step_ms.append(sum(watch.time([step] if index else [give_prompt, step])))
        if task.metered and index in (0, task.steps - 1):
            done.memory.append(meter_for(task.metered).read_memory())
    if task.save_to:
        save_values(task.save_to, {"logits": np.stack(logits)})
    return done


def _force(generator: Any, scores: np.ndarray, token: int, end_tokens: list[int]) -> None:
    """Not every provider lets tokens be appended, but one that is chosen would end the text."""
    if token in end_tokens:
        return generator.append_tokens(np.array([token], np.int32))
    certain = np.zeros_like(scores)
    certain[..., token] = 1
    generator.set_logits(certain)
    generator.generate_next_token()
