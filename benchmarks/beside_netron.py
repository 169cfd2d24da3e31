"""Pictures of what Netron and onnxscope each show on opening the same model, side by side.

    python benchmarks/beside_netron.py [--netron PYTHON] [-p ID] FOLDER [MODEL]...

PYTHON is an interpreter that can run netron_open.py. The models default to MiniLM, Kokoro and Piper. window.py has
the timings.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from models import real_model
from PIL import Image, ImageDraw

HEIGHT = 720
CAPTION = 30
GAP = 12


def netron_picture(python: str, model: Path, folder: Path) -> tuple[Image.Image, str]:
    command = [python, Path(__file__).with_name("netron_open.py"), "--runs", "1", "--shot", folder, model]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    if result["failure"]:
        return Image.new("RGB", (1600, 1000), "lightgrey"), f"Netron: {result['failure']}"
    return Image.open(folder / f"netron_{model.stem}.png"), "Netron"


def our_picture(provider: str, model: Path, folder: Path) -> tuple[Image.Image, str]:
    path = folder / "onnxscope.png"
    command = [sys.executable, "-m", "onnxscope.app", model, "-p", provider, "--screenshot", path]
    subprocess.run(command, env=os.environ | {"ONNXSCOPE_HOME": str(folder)}, check=False)
    return Image.open(path), "onnxscope"


def side_by_side(pictures: list[tuple[Image.Image, str]]) -> Image.Image:
    widths = [round(picture.width * HEIGHT / picture.height) for picture, _ in pictures]
    sheet = Image.new("RGB", (sum(widths) + GAP, HEIGHT + CAPTION), "white")
    left = 0
    for (picture, caption), width in zip(pictures, widths, strict=True):
        sheet.paste(picture.resize((width, HEIGHT), Image.Resampling.LANCZOS), (left, CAPTION))
        ImageDraw.Draw(sheet).text((left + 4, 4), caption, fill="black", font_size=18)
        left += width + GAP
    return sheet.quantize(method=Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--netron", metavar="PYTHON", default=sys.executable)
    parser.add_argument("-p", "--provider", default="webgpu")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for model in arguments.models or map(real_model, ("minilm", "kokoro", "piper")):
        target = arguments.folder / f"beside-netron-{model.stem}.png"
        with tempfile.TemporaryDirectory() as scratch:
            theirs = netron_picture(arguments.netron, model, Path(scratch))
            side_by_side([theirs, our_picture(arguments.provider, model, Path(scratch))]).save(target, optimize=True)
        print(target)


if __name__ == "__main__":
    main()
