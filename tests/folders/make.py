"""Makes the folders here with the real exporters, from tiny models with random weights. `python make.py [NAME]...`

`optimum_*` and `diffusion` need torch, transformers 4, optimum-onnx and diffusers. `genai_*` need torch, transformers 5
and onnxruntime-genai. Each `expected.json` has the tokens that transformers generates greedily from its prompt.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import torch
import transformers as tf

HERE = Path(__file__).parent
PROMPT, NEW_TOKENS = [5, 17, 42, 9], 8
KEPT = ("config.json", "genai_config.json", "model_index.json", "preprocessor_config.json", "scheduler_config.json")


def llama(width, vocabulary):
    sizes = {"hidden_size": width, "intermediate_size": width, "vocab_size": vocabulary, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
    return tf.LlamaForCausalLM(tf.LlamaConfig(**sizes, **heads, initializer_range=0.2, tie_word_embeddings=width > 32))


def expect(model, target, inputs, start):
    """`start` is what the decoder begins with. No token ends the text."""
    tokens = list(start)
    for _ in range(NEW_TOKENS):
        ids = {"decoder_input_ids" if inputs else "input_ids": torch.tensor([tokens])}
        tokens.append(int(model(**inputs, **ids).logits[0, -1].argmax()))
    (target / "expected.json").write_text(json.dumps({"prompt": PROMPT, "tokens": tokens[len(start) :]}) + "\n")


def export(source, target, task, **sizes):
    from optimum.exporters.onnx import main_export

    legacy = torch.onnx.export
    torch.onnx.export = lambda *given, **named: legacy(*given, **named | {"dynamo": False})
    main_export(str(source), target, task=task, do_validation=False, **sizes)
    torch.onnx.export = legacy


def genai(provider, source, target):
    from tokenizers import Tokenizer, models

    llama(64, 1024).save_pretrained(source)
    words = Tokenizer(models.WordLevel({"<unk>": 0, "<s>": 1, "</s>": 2}, "<unk>"))
    tf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>").save_pretrained(source)
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", provider]
    subprocess.run([*builder, "-i", source, "-o", target, "-c", source / "cache", "--extra_options", "hf_token=false"])


def genai_cpu(source, target):
    genai("cpu", source, target)


def genai_dml(source, target):
    genai("dml", source, target)


def optimum_llama(source, target):
    (model := llama(32, 128).eval()).save_pretrained(source)
    export(source, target, "text-generation-with-past")
    expect(model, target, {}, PROMPT)


def optimum_t5(source, target):
    sizes = {"vocab_size": 128, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = tf.T5Config(**sizes, decoder_start_token_id=0, initializer_factor=2.0, tie_word_embeddings=False)
    (model := tf.T5ForConditionalGeneration(config).eval()).save_pretrained(source)
    export(source, target, "text2text-generation-with-past")
    expect(model, target, {"input_ids": torch.tensor([PROMPT])}, [0])


def optimum_whisper(source, target):
    sides = {f"{side}_{what}": size for side in ("encoder", "decoder") for what, size in _WHISPER_SIDE.items()}
    marks = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": PROMPT[0]}
    sizes = {"vocab_size": 128, "d_model": 16, "max_source_positions": 50, "max_target_positions": 64}
    config = tf.WhisperConfig(**sides, **marks, **sizes, init_std=0.3, begin_suppress_tokens=None)
    (model := tf.WhisperForConditionalGeneration(config).eval()).save_pretrained(source)
    tf.WhisperFeatureExtractor(chunk_length=1).save_pretrained(source)
    export(source, target, "automatic-speech-recognition-with-past", nb_max_frames=100)
    features = torch.randn(1, 80, 100)
    np.savez(target / "sound.npz", input_features=features.numpy())
    expect(model, target, {"input_features": features}, PROMPT)


_WHISPER_SIDE = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}


def diffusion(source, target):
    import diffusers as df

    (source / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1}))
    (source / "merges.txt").write_text("#version: 0.2\n")
    text = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    blocks = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
    df.StableDiffusionPipeline(
        df.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, sample_size=16,
            mid_block_add_attention=False, **blocks,
        ),
        tf.CLIPTextModel(tf.CLIPTextConfig(**text, vocab_size=64, bos_token_id=0, eos_token_id=1)),
        tf.CLIPTokenizer(str(source / "vocab.json"), str(source / "merges.txt"), model_max_length=77),
        df.UNet2DConditionModel(
            8, down_block_types=("DownBlock2D",) * 2, up_block_types=("UpBlock2D",) * 2, cross_attention_dim=8,
            attention_head_dim=2, **blocks,
        ),
        df.DDIMScheduler(steps_offset=1, clip_sample=False),
        None, None, requires_safety_checker=False,
    ).save_pretrained(source / "pipeline")  # fmt: skip
    export(source / "pipeline", target, "text-to-image")


def tidy(target, source):
    """Exporters record where they ran."""
    for file in [each for each in target.rglob("*") if each.is_file()]:
        if file.suffix == ".onnx":
            model = onnx.load(file, load_external_data=False)
            onnx.helper.strip_doc_string(model)
            onnx.save(model, file)
        elif file.name in KEPT:
            file.write_text(file.read_text().replace(str(source), "."))
        elif file.suffix not in (".data", ".npz") and file.name != "expected.json":
            file.unlink()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for name in sys.argv[1:]:
        torch.manual_seed(0)
        shutil.rmtree(HERE / name, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](Path(scratch), HERE / name)
            tidy(HERE / name, scratch)
