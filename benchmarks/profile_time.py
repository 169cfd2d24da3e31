"""How long a default `profile` takes: `python benchmarks/profile_time.py COMMIT [-p ID] [--rounds N] MODEL.onnx...`

It runs this checkout and an earlier commit in turns, each from its start to its exit, and prints the ratio of their
medians. Both are copied and compiled first, as an installation is, and run once to fill the cache. In place of a commit
it takes a folder that holds the earlier `onnxscope`.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).absolute().parent.parent


def installed(source: str | Path, folder: Path) -> Path:
    """From a folder, or else a commit."""
    package = folder / "onnxscope"
    if Path(source).is_dir():
        for layer in (each.parent for each in Path(source).glob("*/__init__.py")):
            shutil.copytree(layer, package / layer.name)
    else:
        package.mkdir(parents=True)
        archive = subprocess.run(["git", "archive", source], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x", "-C", str(package)], input=archive, check=True)
    compileall.compile_dir(package, quiet=2)
    return folder


def seconds_of(source: Path, model: Path, provider: str) -> tuple[float, float]:
    """By the clock, and of processor time in all its processes, which Windows does not tell."""
    paths = os.pathsep.join(filter(None, (str(source), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, "-P", "-m", "onnxscope.app", "profile", str(model), "-p", provider, "--json"]
    started, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("-p", dest="provider", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Model | Now | Before | Ratio | In processor time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        earlier = Path(options.commit, "onnxscope") if Path(options.commit).is_dir() else options.commit
        sources = installed(ROOT, Path(folder, "now")), installed(earlier, Path(folder, "before"))
        for model in options.models:
            rounds = [
                [seconds_of(each, model, options.provider) for each in sources] for _ in range(options.rounds + 1)
            ]
            (now, used), (before, used_before) = np.median(rounds[1:], axis=0)
            in_processor_time = f"{used / used_before:.2f}" if used_before else "–"
            print(
                f"| {model.stem} | {now:.2f} s | {before:.2f} s | {now / before:.2f} | {in_processor_time} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
