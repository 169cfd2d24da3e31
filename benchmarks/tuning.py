"""Does `tune` match an expert? `python benchmarks/tuning.py FOLDER [-p ID] [--model NAME]... [--keep FOLDER]`

FOLDER holds the models of `exported_models.py`, which are exported if they are missing. For each, the generated Python
is timed in a process of its own, and held against the best of the usual expert steps and of `fix`. Results are printed
as they come.
"""

import argparse
import json
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from exported_models import MODELS, export
from onnxscope.compiler.tuning.results import TuneChoices
from onnxscope.model.defaults import DEFAULT_TUNING_S
from onnxscope.model.inputs.generation import make_inputs
from onnxscope.model.reader import read_model
from onnxscope.model.shapes import with_dimensions
from onnxscope.report.storage import report_json
from onnxscope.workflows.fixing import fix
from onnxscope.workflows.request import Observer, Request
from onnxscope.workflows.search.fidelity import by_name
from onnxscope.workflows.tuning.tuner import tune

MAX_ERROR = 0.01


class Diary(Observer):
    def __init__(self) -> None:
        self.started, self.stages = time.monotonic(), list[tuple[float, str]]()

    def progress(self, stage: str, fraction: float | None = None) -> None:
        self.stages.append((round(time.monotonic() - self.started, 1), stage))


def bare(*arguments: object) -> Any:
    command = [sys.executable, Path(__file__).with_name("bare_rivals.py"), *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=180)
    print(done.stderr[-600:], end="", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else None


def measure(path: Path, provider: str, seconds: float, keep: Path) -> dict[str, Any]:
    tuned, fixed, module, inputs = (path.with_suffix(each) for each in (".tuned.onnx", ".fixed.onnx", ".py", ".npz"))
    diary = Diary()
    report = tune(Request(path, [provider]), diary, tuned, TuneChoices(MAX_ERROR, seconds=seconds))
    took, tuning = time.monotonic() - diary.started, report.tuning
    assert tuning is not None
    (keep / f"{path.stem}.{provider}.json").write_text(report_json(report))
    (keep / f"{path.stem}.{provider}.stages.txt").write_text("\n".join(f"{at} {stage}" for at, stage in diary.stages))
    model = with_dimensions(read_model(path), {})
    np.savez(inputs, **by_name(model, make_inputs(model, {}, 7)))
    module.write_text(tuning.code["python"])
    fixed.unlink(missing_ok=True)
    if report.runs[0].causes:
        fix(Request(path, [provider]), output=fixed)
    return {
        "model": path.stem,
        "seconds": round(took),
        "before_ms": tuning.before_ms,
        "after_ms": tuning.after_ms,
        "error": tuning.error,
        "steps": [step.id for step in tuning.steps],
        "rejected": {each.id: each.reason[:160] for each in tuning.rejected},
        "code": bare("code", tuned if tuning.output else path, inputs, module, path),
        "expert": bare("expert", path, inputs, path.with_suffix(".half.onnx"), fixed, provider),
    }


def verdict(row: dict[str, Any]) -> str:
    if not (row["code"] and row["expert"] and row["after_ms"]):
        return f"{row['model']}: not compared."
    code_ms, (way, expert_ms) = row["code"]["ms"], min(row["expert"].items(), key=lambda each: each[1])
    return (
        f"{row['model']}: the code takes {code_ms:.2f} ms, {code_ms / expert_ms:.2f} of the expert's {expert_ms:.2f} "
        f"({way}). after_ms is {row['after_ms'] / code_ms:.2f} of it. Tuning took {row['seconds']} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-p", "--provider", default="cuda", choices=("cuda", "webgpu", "cpu"))
    parser.add_argument("--model", action="append")
    parser.add_argument("--time-limit", type=float, default=DEFAULT_TUNING_S)
    parser.add_argument("--keep", type=Path, help="Where to put the reports. The default is FOLDER.")
    arguments = parser.parse_args()
    paths, keep = export(arguments.folder, arguments.model or MODELS).values(), arguments.keep or arguments.folder
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda path: bare("halve", path, path.with_suffix(".half.onnx")), paths))
    for path in paths:
        try:
            row = measure(path, arguments.provider, arguments.time_limit, keep)
        except Exception:
            traceback.print_exc()
            continue
        with (keep / "tuning.jsonl").open("a") as file:
            print(json.dumps(row), file=file)
        print(json.dumps(row), verdict(row), sep="\n", flush=True)


if __name__ == "__main__":
    main()
