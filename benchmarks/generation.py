"""Our figures for generating against a bare loop's: `python benchmarks/generation.py FOLDER [-p ID] [--rounds N]`

The two take turns, each in new processes and at the same `max_length`. `-p` must be the provider that the folder's
config names. `genai_folders.py` builds folders. The exit status is 1 if a figure is off by more than 5% and more than
the bare loop's own spread.

`--memory MAX_LENGTH:PROMPT_TOKENS...` holds the memory that is foreseen against that measured, within 15%.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
from onnxscope.model.units import format_bytes
from onnxscope.workflows.analysis import Analysis
from onnxscope.workflows.generating import measure_generation
from onnxscope.workflows.request import Request

FIGURES = {"first_token_ms": "First token, ms", "decode_tokens_per_s": "Decode, tokens a second"}
TOLERANCE, MEMORY_TOLERANCE = 0.05, 0.15


def ours(analysis: Analysis) -> dict[str, float]:
    generation = measure_generation(analysis, analysis.targets[0], checks_tokens=False)
    if generation.error or generation.engine != "onnxruntime-genai":
        sys.exit(generation.error.message if generation.error else " ".join(generation.notes))
    return {name: getattr(generation, name) for name in FIGURES}


def bare(options: argparse.Namespace) -> dict[str, float]:
    lengths = filter(None, (options.prompt_tokens, options.new_tokens, options.max_length))
    command = [sys.executable, str(options.bare), str(options.folder), *map(str, lengths)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def memory(options: argparse.Namespace) -> int:
    print("| max_length | Prompt | Foreseen | Measured | Ratio |\n|---|---|---|---|---|")
    ratios = []
    for length, prompt in (map(int, each.split(":")) for each in options.memory):
        request = Request(options.folder, [options.provider], prompt_tokens=prompt, new_tokens=16, max_length=length)
        with Analysis(request) as analysis:
            generation = measure_generation(analysis, analysis.targets[0], 0.02, checks_tokens=False)
        if generation.error:
            sys.exit(generation.error.message)
        points = analysis.report.folder.fits[0].points
        foreseen = np.interp(length, [each.context for each in points], [each.total_bytes for each in points])
        measured = max(each.device_bytes or each.host_bytes for each in generation.memory[1:])
        ratios.append(foreseen / measured)
        print(f"| {length:,} | {prompt:,} | {format_bytes(foreseen)} | {format_bytes(measured)} | {ratios[-1]:.3f} |")
    return int(any(abs(each - 1) > MEMORY_TOLERANCE for each in ratios))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-p", dest="provider", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--prompt-tokens", type=int, default=128)
    parser.add_argument("--new-tokens", type=int, default=32)
    parser.add_argument("--max-length", type=int, help="by default, just what is generated")
    parser.add_argument("--bare", type=Path, default=Path(__file__).with_name("bare_genai.py"), help="another loop")
    parser.add_argument("--memory", nargs="+")
    options = parser.parse_args()
    if options.memory:
        return memory(options)
    request = Request(
        options.folder,
        [options.provider],
        prompt_tokens=options.prompt_tokens,
        new_tokens=options.new_tokens,
        max_length=options.max_length or options.prompt_tokens + options.new_tokens,
    )
    with Analysis(request) as analysis:
        rounds = [(ours(analysis), bare(options)) for _ in range(options.rounds)]
    print("| Figure | onnxscope | Bare loop | Its spread | Ratio | Holds |\n|---|---|---|---|---|---|")
    verdicts = []
    for name, title in FIGURES.items():
        own, theirs = median(each[name] for each, _ in rounds), [each[name] for _, each in rounds]
        ratio = own / median(theirs)
        verdicts.append(abs(ratio - 1) <= TOLERANCE or min(theirs) <= own <= max(theirs))
        cells = f"{own:.4g} | {median(theirs):.4g} | {min(theirs):.4g} to {max(theirs):.4g} | {ratio:.3f}"
        print(f"| {title} | {cells} | {'yes' if verdicts[-1] else 'no'} |")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
