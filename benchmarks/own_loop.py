"""Our own loop against transformers: `python benchmarks/own_loop.py FOLDER [--python COMMAND] [-p ID] [--sound WAV]`

FOLDER holds Optimum's exports `smollm2_optimum`, `t5_small` and `whisper_tiny`, of the models named below. COMMAND is a
Python with torch and transformers, which downloads those models. WAV is speech, as 16-bit mono; without it, Whisper
hears a few tones. The exit status is 1 if a token differs.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import wave
from importlib import import_module
from pathlib import Path

import numpy as np

MODELS = {
    "smollm2_optimum": ("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", "The three largest planets are"),
    "t5_small": (
        "google-t5/t5-small",
        "AutoModelForSeq2SeqLM",
        "translate English to German: The old house by the river was sold last week, and nobody knows who bought it.",
    ),
    "whisper_tiny": ("openai/whisper-tiny", "WhisperForConditionalGeneration", ""),
}
MOST_TOKENS, RATE = 48, 16_000


def _sound(path: str) -> np.ndarray:
    if not path:
        return np.concatenate([np.sin(np.arange(RATE) * 2 * np.pi * pitch / RATE) for pitch in (262, 330, 392, 523)])
    with wave.open(path) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        return np.interp(np.arange(0, len(samples), file.getframerate() / RATE), np.arange(len(samples)), samples)


def expect(scratch: Path, sound: str) -> None:
    """In the other Python: each model's inputs, and what `generate` makes of them."""
    transformers, expected = import_module("transformers"), {}
    for name, (source, kind, text) in MODELS.items():
        model = getattr(transformers, kind).from_pretrained(source).float().eval()
        greedy = {"max_new_tokens": MOST_TOKENS, "do_sample": False, "num_beams": 1, "return_dict_in_generate": True}
        if text:
            inputs = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt")
        else:
            extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
            inputs = extractor(_sound(sound), sampling_rate=RATE, return_tensors="pt")
            greedy |= {"language": "en", "task": "transcribe"}
        output = model.generate(**inputs, **greedy, output_scores=True)
        tokens = output.sequences[0, -len(output.scores) :].tolist()
        expected[name] = tokens, transformers.AutoTokenizer.from_pretrained(source).decode(tokens)
        np.savez(scratch / f"{name}.npz", **{key: value.numpy() for key, value in inputs.items()})
    (scratch / "expected.json").write_text(json.dumps(expected))


def main(folder: Path, python: str, provider: str, sound: str) -> bool:
    from onnxscope.workflows.analysis import Analysis
    from onnxscope.workflows.own_loop import own_loop
    from onnxscope.workflows.request import Request

    is_same = []
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([python, "-P", __file__, scratch, "--expect", "--sound", sound], check=True)
        for name, (expected, text) in json.loads(Path(scratch, "expected.json").read_text()).items():
            request = Request(folder / name, [provider], inputs=[f"{scratch}/{name}.npz"])
            with Analysis(request) as analysis, own_loop(analysis, analysis.targets[0]) as loop:
                assert analysis.folder is not None
                generated = loop.generate(analysis.folder.prompt(), len(expected))
            same = sum(ours == theirs for ours, theirs in zip(generated.tokens, expected, strict=True))
            is_same.append(same == len(expected))
            token_ms = statistics.median(generated.step_s) * 1000
            print(f"{name}: {same} of {len(expected)} tokens are the same, at {token_ms:.1f} ms each. {text!a}")
    return all(is_same)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("-p", "--provider", default="cpu")
    parser.add_argument("--sound", default="")
    parser.add_argument("--expect", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.expect:
        expect(asked.folder, asked.sound)
    else:
        sys.exit(not main(asked.folder, asked.python, asked.provider, asked.sound))
