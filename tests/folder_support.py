"""Copies of the genai folders with another config, and the tokens that onnxruntime-genai makes of a folder."""

import json
import shutil
import subprocess
import sys

import onnx
from support import FOLDERS

CAPTURE = "ep.dml.enable_graph_capture"
_GENERATE = """
import sys, numpy, onnxruntime_genai as og
for folder in sys.argv[1:]:
    config = og.Config(folder)
    config.clear_providers()
    params = og.GeneratorParams(model := og.Model(config))
    params.set_search_options(max_length=24, min_length=24)
    generator = og.Generator(model, params)
    generator.append_tokens(numpy.array([5, 17, 300, 42]))
    while not generator.is_done():
        generator.generate_next_token()
    print(generator.get_sequence(0).tolist())
"""


def configured(tmp_path, name, session=None, **search):
    folder = shutil.copytree(FOLDERS / name, tmp_path / name)
    config = json.loads((folder / "genai_config.json").read_text())
    config["model"]["decoder"]["session_options"].update(session or {})
    config["search"].update(search)
    (folder / "genai_config.json").write_text(json.dumps(config))
    return folder


def with_fixed_cache(folder, length):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for each in (*model.graph.input, *model.graph.output):
        if each.name.startswith(("past", "present")):
            each.type.tensor_type.shape.dim[2].dim_value = length
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx")
    return folder


def with_window(folder, size, slides):
    """The first layer sees only so many tokens. If its cache `slides`, it is as the builder makes Gemma's."""
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    attention = next(node for node in model.graph.node if node.op_type == "GroupQueryAttention")
    next(each for each in attention.attribute if each.name == "local_window_size").i = size
    if slides:
        attention.attribute.append(onnx.helper.make_attribute("sliding_window_cache", 1))
        for each in (*model.graph.input, *model.graph.output):
            if each.name in (*attention.input[3:5], *attention.output[1:]):
                each.type.tensor_type.shape.dim[2].dim_param = each.name[:4] + "_sliding_length"
        config = json.loads((folder / "genai_config.json").read_text())
        window = {"window_size": size, "slide_key_value_cache": False, "slide_inputs": False, "layers": [0]}
        config["model"]["decoder"]["sliding_window"] = window
        (folder / "genai_config.json").write_text(json.dumps(config))
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx")
    return folder


def tokens_on_the_cpu(*folders):
    done = subprocess.run([sys.executable, "-c", _GENERATE, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
