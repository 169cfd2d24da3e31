"""No command changes a file but the one that it was asked to write."""

import json
import os
import shutil
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from onnxscope.model.files import write_atomically
from onnxscope.model.saving import save_model
from onnxscope.model.skeleton import open_skeleton
from onnxscope.workflows import api
from support import case, run_cli, write_model

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such files")
WEIGHT = np.arange(4096, dtype=np.float32)


def write_sources(folder):
    """A model with external data and a free dimension, and inputs on which it fails."""
    path = write_model(folder / "model.onnx", "g (int64[n] i) => (float[n] y) { y = Gather(w, i) }")
    model = onnx.load(path)
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(model, path, save_as_external_data=True, location="weights.json")
    np.savez(folder / "in.npz", i=np.array([99999]))
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def failing(folder):
    return api.Request(folder / "model.onnx", ["cpu"], inputs=[str(folder / "in.npz")])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return api.profile(api.Request(write_sources(tmp_path_factory.mktemp("sources")), ["cpu"]))


WRITERS = {
    ".fixed.onnx": lambda folder, path, _: api.fix(api.Request(folder / "model.onnx", ["cpu"], dims={"n": 2}), path),
    ".small.onnx": lambda folder, path, _: api.reduce(failing(folder), path, keep_weights=True),
    **dict.fromkeys(
        (".json", ".html", ".md", ".csv", ".trace.json", ".svg", ".png", ".zip"),
        lambda _, path, report: api.export(report, path),
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=3, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(stem=st.from_regex(r"out[a-z .é]{0,4}x", fullmatch=True), has_npz=st.booleans(), exists=st.booleans())
def test_bystanders_are_untouched(report, suffix, stem, has_npz, exists):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sources(folder)
        output = folder / f"{stem}{suffix}"
        endings = (".data", ".2.data", "_data", ".npz", ".part", ".tmp", ".bak", "~", ".json")
        names = {base + ending for base in (output.name, output.stem) for ending in endings} - {output.name}
        for name in names - (set() if has_npz else {f"{output.stem}.npz"}):
            (folder / name).write_text(f"a stranger's {name}")
        before = contents(folder)
        if exists:
            shutil.copy(case("clean_cnn"), output)
        if has_npz and suffix == ".small.onnx":
            with pytest.raises(api.InputError, match="does not belong"):
                WRITERS[suffix](folder, output, report)
        else:
            WRITERS[suffix](folder, output, report)
            assert output.read_bytes() != case("clean_cnn").read_bytes()
            if suffix.endswith(".onnx"):
                assert np.array_equal(onnx.numpy_helper.to_array(onnx.load(output).graph.initializer[0]), WEIGHT)
        assert before.items() <= contents(folder).items()


def test_side_files_are_replaced_with_the_output_that_they_belong_to(tmp_path):
    write_sources(tmp_path)
    for _ in range(2):
        api.reduce(failing(tmp_path), tmp_path / "small.onnx", keep_weights=True)
    assert sorted(path.name for path in tmp_path.glob("small*")) == ["small.npz", "small.onnx", "small.onnx.data"]
    with np.load(tmp_path / "small.npz") as written:
        arrays = dict(written)
    np.savez(tmp_path / "small.npz", **arrays)  # Without its label, as the first release wrote it.
    assert api.reduce(failing(tmp_path), tmp_path / "small.onnx").reduction.nodes
    shutil.copy(tmp_path / "in.npz", tmp_path / "small.npz")
    with pytest.raises(api.InputError, match="does not belong"):
        api.reduce(failing(tmp_path), tmp_path / "small.onnx")


@pytest.mark.parametrize(
    "command",
    [
        "inspect model.onnx -p cpu -o weights.json",
        "inspect model.onnx -p cpu --inputs i=in.zip -o in.zip",
        "fix model.onnx -p cpu --dim n=1 --inputs in.npz -o in.npz",
        "profile model.onnx --ort-profile saved.json -o saved.json",
        "check model.onnx -p cpu --baseline saved.json -o saved.json",
        "compare model.onnx saved.json -p cpu -o saved.json",
        "export saved.json -o linked.json",
    ],
)
def test_an_input_of_any_kind_is_refused_as_the_output(tmp_path, report, command):
    write_sources(tmp_path)
    shutil.copy(tmp_path / "in.npz", tmp_path / "in.zip")
    api.export(report, tmp_path / "saved.json")
    os.link(tmp_path / "saved.json", tmp_path / "linked.json")
    before = contents(tmp_path)
    done = run_cli(*command.split(), cwd=tmp_path)
    assert (done.returncode, contents(tmp_path)) == (2, before)
    assert "which is being read" in done.stderr


def test_the_api_refuses_the_files_that_a_report_was_made_from(report, tmp_path):
    with pytest.raises(api.InputError, match="being read"):
        api.export(report, Path(report.sources.paths[0]).with_name("weights.json"))
    assert "sources" not in json.loads(report.model_dump_json())


@posix
def test_a_link_stays_a_link_and_a_file_keeps_its_mode(tmp_path):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o600)


@posix
def test_a_pipe_gets_the_whole_model_and_stays_a_pipe(tmp_path):
    source, pipe = open_skeleton(write_sources(tmp_path)), tmp_path / "pipe.onnx"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        save_model(source.proto, source.weights_dir, pipe)
    assert onnx.load_from_string(received.result()).graph.initializer[0].raw_data == WEIGHT.tobytes()
    assert [path.is_fifo() for path in tmp_path.glob("pipe*")] == [True]
