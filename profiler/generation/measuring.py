"""Timing an engine's generations, whoever's loop it is."""

import statistics
from collections.abc import Callable, Sequence

from ...model.cost import executions, node_bytes
from ...model.graph import Graph
from .engine import Engine, Generated
from .results import Generation

_LEAST_REPEATS, _MOST_REPEATS = 3, 25
# As a multiple of the time for sampling: no generation is begun that would end after it.
_PATIENCE = 15


def measure(
    engine: Engine, generation: Generation, prompt: Sequence[int], seconds: float, progress: Callable[[str], None]
) -> None:
    """Fills in the times and the memory. The first generation is cold, so it counts only if there is no other."""
    progress(f"Loading with {generation.engine}")
    generation.load_ms = engine.load() * 1000
    progress("Generating")
    cold = engine.generate(prompt, generation.new_tokens)
    generation.cold_first_token_ms, generation.memory = cold.step_s[0] * 1000, cold.memory
    _summarise(generation, [cold])
    # What a provider compiles at its first steps makes those slow, so they say little about the next generation.
    patience = _PATIENCE * seconds
    if generation.evidence != "hardware" or statistics.median(cold.step_s) * len(cold.step_s) > patience:
        return
    warm = engine.repeat(prompt, generation.new_tokens, 1)
    each_s = sum(warm[0].step_s) + (warm[0].setup_s or 0)
    count = min(max(round(seconds / each_s), _LEAST_REPEATS), _MOST_REPEATS, int(patience / each_s))
    warm += engine.repeat(prompt, generation.new_tokens, count - 1) if count > 1 else []
    _summarise(generation, warm)
    generation.repeats = len(warm)


def _summarise(generation: Generation, runs: Sequence[Generated]) -> None:
    firsts = [each.step_s[0] * 1000 for each in runs]
    generation.first_token_ms = statistics.median(firsts)
    generation.first_token_range_ms = min(firsts), max(firsts)
    generation.setup_ms = _median_ms([each.setup_s for each in runs])
    generation.encoder_ms = _median_ms([each.encoder_s for each in runs])
    generation.prefill_tokens_per_s = generation.prompt_tokens / generation.first_token_ms * 1000
    steps = zip(*(each.step_s[1:] for each in runs), strict=True)
    generation.token_ms = [round(statistics.median(each) * 1000, 4) for each in steps]
    if generation.token_ms:
        rates = [1 / statistics.median(each.step_s[1:]) for each in runs]
        generation.decode_tokens_per_s = statistics.median(rates)
        generation.decode_range_tokens_per_s = min(rates), max(rates)


def _median_ms(seconds: Sequence[float | None]) -> float | None:
    known = [each for each in seconds if each is not None]
    return statistics.median(known) * 1000 if known else None


def bytes_read(graph: Graph) -> int:
    """The weights and inputs that one run must read. Of a table, only the rows that are looked up count."""
    stored = {name for name, tensor in graph.tensors.items() if tensor.role == "constant"} | set(graph.inputs)
    most: dict[str, int] = {}
    for node in (node for node in graph.nodes if executions(graph, node)):
        whole = {name: graph.tensors[name].nbytes or 0 for name in node.inputs if name in stored}
        if (moved := node_bytes(graph, node)) is not None and moved < sum(whole.values()):
            whole = {name: size * moved // sum(whole.values()) for name, size in whole.items()}
        most |= {name: max(size, most.get(name, 0)) for name, size in whole.items()}
    return sum(most.values())
