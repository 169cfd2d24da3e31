"""Builds a folder for `generation.py`: `python benchmarks/genai_folders.py smollm2|llama-1b PRECISION PROVIDER FOLDER`

It runs onnxruntime-genai's own builder, which needs torch and transformers 5. The Llama has random weights.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_1B = {
    "hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 22, "num_attention_heads": 32,
    "num_key_value_heads": 4, "vocab_size": 32000, "max_position_embeddings": 32768,
}  # fmt: skip


def save_llama(folder: Path) -> None:
    import torch
    import transformers
    from tokenizers import Tokenizer, models

    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA_1B)).half().save_pretrained(folder)
    words = Tokenizer(models.WordLevel({"<unk>": 0, "<s>": 1, "</s>": 2}, "<unk>"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>").save_pretrained(folder)


def main(name: str, precision: str, provider: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = {"smollm2": ["-m", SMOLLM2], "llama-1b": ["-i", scratch]}[name]
        if name == "llama-1b":
            save_llama(Path(scratch))
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", precision, "-e", provider]
        places = ["-o", folder, "-c", str(Path(scratch, "cache"))]
        subprocess.run([*builder, *source, *places, "--extra_options", "hf_token=false"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
