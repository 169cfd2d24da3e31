"""Copies of the genai folders with another config, and the tokens that onnxruntime-genai makes of a folder."""

import json
import shutil
import subprocess
import sys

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


def tokens_on_the_cpu(*folders):
    done = subprocess.run([sys.executable, "-c", _GENERATE, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
