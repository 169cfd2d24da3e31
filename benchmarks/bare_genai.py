"""Generates as an app would, with nothing of onnxscope: `bare_genai.py FOLDER PROMPT_TOKENS NEW_TOKENS [MAX_LENGTH]`.

It prints the medians of five generations, after one that warms up, as JSON.
"""

import json
import os
import sys
from statistics import median
from time import perf_counter

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime_genai as og


def token_times(model: og.Model, prompt: np.ndarray, count: int, max_length: int) -> list[float]:
    options = og.GeneratorParams(model)
    options.set_search_options(max_length=max_length, min_length=len(prompt) + count)
    generator, times = og.Generator(model, options), []
    while len(times) < count:
        started = perf_counter()
        if not times:
            generator.append_tokens(prompt)
        generator.generate_next_token()
        generator.get_next_tokens()
        times.append(perf_counter() - started)
    return times


def main(folder: str, prompt_tokens: int, new_tokens: int, max_length: int = 0) -> None:
    model, prompt = og.Model(folder), np.arange(prompt_tokens, dtype=np.int32) % 900 + 100
    runs = [token_times(model, prompt, new_tokens, max_length or prompt_tokens + new_tokens) for _ in range(6)][1:]
    figures = {
        "first_token_ms": median(run[0] * 1000 for run in runs),
        "decode_tokens_per_s": median(1 / median(run[1:]) for run in runs),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
