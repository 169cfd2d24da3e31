"""A folder as one document of the window."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnxscope.app.jobs import tasks
from onnxscope.app.window.features.exporting import Saving
from onnxscope.app.workspace.documents import Version
from onnxscope.app.workspace.stages import at_stage, for_every_stage
from onnxscope.profiler.generation.results import TokenAgreement
from onnxscope.report.stages import stage_report
from onnxscope.report.storage import load_report
from onnxscope.runtime.results import ProviderStatus, SessionSettings
from onnxscope.widgets.dialogs import Question
from onnxscope.widgets.folder.lengths import LengthsEditor
from onnxscope.widgets.folder.stage_bar import StageBar
from onnxscope.widgets.status import ProgressLine
from onnxscope.workflows.inspection import inspect
from onnxscope.workflows.request import Request
from PySide6.QtCore import Qt
from support import FOLDERS
from window_support import PATIENCE_MS, button, drop, notices, open_model, settle

PREFILL, DECODE, ENCODER = ("decoder", "prefill"), ("decoder", "decode"), ("encoder", None)


@pytest.fixture
def copied(tmp_path):
    return lambda name: shutil.copytree(FOLDERS / name, tmp_path / f"{name}-1.5")


def click(qtbot, widget):
    qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)


def input_shape(window, name):
    graph = window.state.graph
    return next(graph.tensors[each].run_shape for each in graph.inputs if graph.tensors[each].name == name)


def test_every_stage_is_shown_at_once_and_keeps_what_is_found_of_it(qtbot, window, restart, copied, tmp_path):
    folder, state = copied("optimum_t5"), window.state
    open_model(qtbot, window, folder)
    bar = window.findChild(StageBar)
    assert state.stage == DECODE and list(bar.map.cards) == ["encoder", "decoder"]
    assert [[flow.kind for flow in arrow.flows] for arrow in bar.map.canvas.arrows] == [["cache"], ["values"]]
    assert {each.words for card in bar.map.cards.values() for each in card.standings.values()} == {"On the CPU"}

    click(qtbot, bar.phases["prefill"])
    assert (state.run.part, state.run.phase) == PREFILL and bar.phases["prefill"].isChecked()
    qtbot.keyClick(bar.map.cards["encoder"], Qt.Key.Key_Return)
    assert not window.runner.jobs and state.report.model.name == "encoder_model.onnx"
    assert window.graph.view.graph is state.graph and not any(each.isChecked() for each in bar.phases.values())

    window.hooks.views["passes"]()
    settle(qtbot, window)
    assert [(run.part, run.phase) for run in state.whole.runs if run.passes] == [ENCODER]
    assert len(state.whole.runs) == 3 and len(state.version.results) == 1
    window.show_page("graph")
    window.hooks.show_tensor(state.graph.outputs[0])
    settle(qtbot, window)
    assert window.pages.content().values.name == "last_hidden_state"

    (folder / "notes.txt").write_text("A stray file is no new export.")
    again = restart(window)
    assert again.state.stage == ENCODER and again.state.run.passes and not again.controller.is_file_changed
    assert sorted(each.name for each in again.state.version.copy.iterdir()) == sorted(
        ["config.json", "expected.json", "encoder_model.onnx", "decoder_model_merged.onnx"]
    )

    whole = Saving(again)._report_for(".json")
    (saved := tmp_path / "whole.json").write_text(whole.model_dump_json())
    assert len(load_report(saved).stages) == 2
    drop(again, saved)
    settle(qtbot, again)
    click(qtbot, again.findChild(StageBar).map.cards["encoder"])
    assert not again.state.has_model and again.state.run.passes and again.state.run.part == "encoder"


def test_tokens_and_memory_can_be_set_and_inputs_stay_with_their_stage(qtbot, window, tmp_path):
    state = window.state
    window.controller.choose_provider("cpu")
    drop(window, FOLDERS / "genai_cpu" / "genai_config.json")
    settle(qtbot, window)
    assert state.document.name == "genai_cpu" and window.settings.recent_files == [str(FOLDERS / "genai_cpu")]
    bar = window.findChild(StageBar)
    click(qtbot, bar.lengths)
    editor = window.findChild(LengthsEditor)
    editor.fields["prompt_tokens"].setValue(9)
    editor.accept()
    settle(qtbot, window)
    assert (state.request.prompt_tokens, state.request.new_tokens) == (9, None) and bar.lengths.text().startswith(
        "9 + "
    )
    click(qtbot, bar.phases["prefill"])
    assert input_shape(window, "input_ids") == [1, 9]

    panel = window.show_page("folder").fit
    points = panel.fit.points
    assert panel.headline.level == "good" and panel.fit.room == "this machine"
    qtbot.keyClicks(panel.room, f"{(points[3].total_bytes + points[4].total_bytes) / 2000:.3f} kB\r")
    assert points[3].context < panel.fit.longest_context < points[4].context and panel.headline.level == "warning"
    assert not window.runner.jobs and not state.is_outdated

    np.savez(inputs := tmp_path / "prompt.npz", input_ids=np.ones((1, 5), np.int64))
    window.controller.change_request(prompt_tokens=None)
    settle(qtbot, window)
    drop(window, inputs)
    settle(qtbot, window)
    assert state.stage == PREFILL and input_shape(window, "input_ids") == [1, 5]
    window.controller.show_stage(DECODE)
    assert not state.request.inputs and input_shape(window, "input_ids") == [1, 1] and not window.runner.jobs
    window.controller.show_stage(PREFILL)
    assert input_shape(window, "input_ids") == [1, 5] and not window.runner.jobs


def test_a_missing_part_is_named_and_reload_finds_it_and_a_changed_one(qtbot, window, copied):
    folder, state = copied("optimum_whisper"), window.state
    (folder / "encoder_model.onnx").unlink()
    open_model(qtbot, window, folder)
    assert "encoder_model.onnx is missing" in notices(window) and state.run.summary
    click(qtbot, window.findChild(StageBar).map.cards["encoder"])
    assert state.stage == DECODE

    onnx.save(onnx.load(FOLDERS / "optimum_whisper" / "encoder_model.onnx"), folder / "encoder_model.onnx")
    qtbot.waitUntil(lambda: "`encoder_model.onnx` has changed" in notices(window))
    click(qtbot, button(window.notices, "Reload"))
    settle(qtbot, window)
    assert state.version.name == "Re-exported" and state.stage == DECODE and len(state.whole.runs) == 3
    assert "missing" not in notices(window)


def test_a_library_in_the_config_waits_for_the_users_word_each_time_that_it_changes(qtbot, window, copied):
    folder, state = copied("genai_cpu"), window.state
    config = json.loads((path := folder / "genai_config.json").read_text())
    config["model"]["decoder"]["session_options"]["custom_ops_library"] = "ops.so"
    path.write_text(json.dumps(config))
    open_model(qtbot, window, folder)
    assert "`ops.so`" in notices(window) and state.run.summary and not state.request.trust_config
    click(qtbot, button(window.notices, "Load…"))
    assert not state.request.trust_config
    window.findChild(Question).accept()
    settle(qtbot, window)
    assert state.request.trust_config and "ops.so does not exist" in notices(window)
    path.write_text(json.dumps(config, indent=1))
    window.controller.reload()
    assert not state.request.trust_config


def test_a_file_is_as_it_was_and_offers_its_folder(qtbot, window):
    path = FOLDERS / "diffusion" / "vae_decoder" / "model.onnx"
    open_model(qtbot, window, path)
    assert window.state.folder is None and "folder" not in window.pages.lasting_views and not window.findChild(StageBar)
    assert window.notices.front is window.verdict
    button(window.notices.banners["whole folder"], "Open the folder").click()
    assert window.state.document.name == "diffusion"


def test_run_generates_and_a_token_that_differs_leads_to_its_node(qtbot, window):
    state = window.state
    open_model(qtbot, window, FOLDERS / "optimum_llama", prompt_tokens=8, new_tokens=6)
    request, said = for_every_stage(state.request), []
    assert button(window.verdict, "Run")
    job = window.controller.analyse("Running", tasks.profile, request, seconds=0.05, isolate=False)
    job.progressed.connect(lambda: said.append(job.stage))
    assert not button(window.verdict, "Run")
    panel = window.show_page("performance")
    settle(qtbot, window)
    named = [each.partition(": ")[0] for each in said if ": " in each]
    assert list(dict.fromkeys(named))[:2] == ["decoder, prefill (1 of 2)", "decoder, decode (2 of 2)"]
    assert "of 2)" not in said[-1]
    (generation,) = state.whole.generations
    assert window.page == "generation" and panel.headline.text().startswith("The first token takes")
    contexts, times = panel.tokens.listDataItems()[0].getData()
    assert list(contexts) == [9, 10, 11, 12, 13] and list(times) == generation.token_ms
    click(qtbot, button(panel, "Prefill timeline"))
    assert state.stage == PREFILL and window.pages.content().timing is state.run.timing is not None
    click(qtbot, button(window.show_page("memory"), "Measured while generating"))
    assert window.page == "generation"

    node = state.graph.nodes[5].id
    wrong = TokenAgreement(6, 2, 0.9, "differs", 2, "decoder", node, "decode", "It parts from the CPU at step 2.")
    window.controller.amend(state.version, state.result, generations=[replace(generation, agreement=wrong)])
    assert "It parts from the CPU" in notices(window)
    click(qtbot, button(window.notices, "Show the node"))
    assert (state.stage, state.selection.nodes, window.page) == (DECODE, (node,), "graph")


def test_fix_makes_a_version_that_is_a_folder_and_saves_it(qtbot, window, tmp_path):
    state = window.state
    open_model(qtbot, window, FOLDERS / "genai_dml", "dml-predicted")
    card = window.findChild(StageBar).map.cards["decoder"]
    assert card.standings["decode"].words == "Will not load"
    click(qtbot, button(window.verdict, "Fix"))
    qtbot.waitUntil(lambda: len(state.document.versions) == 2, timeout=PATIENCE_MS)
    assert {each.after.phase for each in state.whole.fix.stages} == {"prefill", "decode"}
    window.controller.tabs.show(fixed := state.document.versions[-1])
    window.versions.save_as(fixed, saved := tmp_path / "fixed")
    settle(qtbot, window)
    assert [run.summary.fallback_nodes for run in state.whole.runs] == [0, 0] and not fixed.is_unsaved
    assert (saved / "genai_config.json").is_file()
    assert "GatherBlockQuantized" not in {node.op_type for node in onnx.load(saved / "model.onnx").graph.node}
    window.show_page("quantize")
    assert window.pages.is_empty and button(window.pages, "Open model.onnx")


def test_the_status_bar_names_another_tab_whose_job_it_shows(qtbot, window):
    open_model(qtbot, window, FOLDERS / "optimum_llama")
    line, first = window.statusBar().findChild(ProgressLine), window.state.version
    open_model(qtbot, window, FOLDERS / "genai_cpu")
    window.controller.reload()
    assert line.stage and not line.stage.startswith("genai_cpu")
    window.controller.tabs.show(first)
    assert line.stage.startswith("genai_cpu: ")


def test_a_target_that_would_refuse_the_model_has_a_column_for_its_causes(qtbot, window):
    window.devices.show(([ProviderStatus("dml-predicted", "DirectML", "gpu", True, "predicted")], "dml-predicted"))
    open_model(qtbot, window, FOLDERS / "genai_dml", "dml-predicted")
    view = window.show_page("targets")
    settle(qtbot, window)
    assert [row.worst for row in view.rows] == ["Would refuse the model"]
    assert [view.causes.model().index(0, column).data() for column in (1, 2)] == ["1 of 1", "~1 node"]


def test_a_cache_for_the_whole_context_has_a_button_that_shortens_it(qtbot, window):
    open_model(qtbot, window, FOLDERS / "genai_cpu", prompt_tokens=8, new_tokens=4)
    click(qtbot, button(window.docks.panels["findings"], "Fix with a max length"))
    editor = window.findChild(LengthsEditor)
    advised = editor.fields["max_length"].value()
    assert advised == window.state.folder.max_length // 4
    editor.accept()
    qtbot.waitUntil(lambda: len(window.state.document.versions) == 2, timeout=PATIENCE_MS)
    config = json.loads((window.state.document.versions[-1].file / "genai_config.json").read_text())
    assert window.page == "fix" and config["search"]["max_length"] == advised


def test_a_pin_is_for_the_part_on_screen(qtbot, window):
    state = window.state
    open_model(qtbot, window, FOLDERS / "diffusion", "dml-predicted")
    before = {run.part: run.sizes for run in state.whole.runs}
    click(qtbot, button(window.verdict, "Pin to"))
    settle(qtbot, window)
    assert state.request.dims["unet/batch_size"] == 2 != before["text_encoder"]["batch_size"]
    assert {run.part: run.sizes for run in state.whole.runs} == before
    assert [run.part for run in state.whole.runs if not run.summary.slow_nodes] == ["unet"]


def test_a_folder_whose_only_part_lies_outside_opens_at_the_users_word(qtbot, window, copied, tmp_path):
    folder = copied("genai_cpu")
    for name in ("model.onnx", "model.onnx.data"):
        (folder / name).rename(tmp_path / name)
    (path := folder / "genai_config.json").write_text(path.read_text().replace('"model.onnx"', '"../model.onnx"'))
    assert open_model(qtbot, window, folder) is None and "No part of" in notices(window)
    click(qtbot, button(window.notices, "Load…"))
    window.findChild(Question).accept()
    settle(qtbot, window)
    assert window.state.run.summary and not window.controller.is_file_changed


def test_what_a_stage_would_push_out_stays_behind_in_its_own_result():
    request = Request(FOLDERS / "optimum_t5", ["cpu"])
    version, whole = Version(request), inspect(request)
    first = version.merge(whole, request)
    encoder, prefill = (stage_report(whole, each) for each in (ENCODER, PREFILL))
    kept = version.merge(encoder.model_copy(update={"tensors": ["values"]}), at_stage(request, ENCODER))
    assert kept is first and version.merge(whole, request) is first
    assert stage_report(first.report, ENCODER).tensors == ["values"] and len(first.report.runs) == 3

    second = version.merge(prefill.model_copy(update={"tensors": ["others"]}), at_stage(request, PREFILL))
    assert first.report.tensors == ["values"] and stage_report(second.report, PREFILL).tensors == ["others"]
    third = version.merge(encoder, replace(at_stage(request, ENCODER), settings=SessionSettings(level="basic")))
    assert [run.part for run in third.report.runs] == ["encoder"] and len(second.report.runs) == 3
