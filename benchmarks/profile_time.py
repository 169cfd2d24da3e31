"""How long a default `profile` takes: `python benchmarks/profile_time.py COMMIT [-p ID] [--rounds N] MODEL.onnx...`

It runs this checkout and an earlier commit in turns, each from its start to its exit, and prints the ratio of their
medians. In place of a commit it takes a folder that holds the earlier `onnxscope`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent


def check_out(commit: str, folder: Path) -> Path:
    if Path(commit).is_dir():
        return Path(commit).absolute()
    (folder / "onnxscope").mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x", "-C", str(folder / "onnxscope")], input=archive, check=True)
    return folder


def seconds_of(source: Path | None, model: Path, provider: str) -> float:
    """With no `source`, the installed onnxscope runs."""
    paths = os.pathsep.join(filter(None, (source and str(source), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, "-P", "-m", "onnxscope.app", "profile", str(model), "-p", provider, "--json"]
    started = time.perf_counter()
    subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("-p", dest="provider", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Model | Now | Before | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        sources = (None, check_out(options.commit, Path(folder)))
        for model in options.models:
            rounds = [[seconds_of(each, model, options.provider) for each in sources] for _ in range(options.rounds)]
            now, before = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {model.stem} | {now:.1f} s | {before:.1f} s | {now / before:.2f} |", flush=True)


if __name__ == "__main__":
    main()
