"""The store on its own, and what the window says when it is damaged or full."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from onnxscope.app.window.main_window import MainWindow
from onnxscope.app.workspace.documents import Document, Version, store_folder
from onnxscope.app.workspace.store import Store, folder_size, record_of, result_path
from onnxscope.model.errors import InputError
from onnxscope.model.files import file_stamp
from onnxscope.report.storage import load_report
from onnxscope.widgets.dialogs import Question
from onnxscope.widgets.store_dialog import StoreDialog
from onnxscope.workflows.request import Request
from PySide6.QtGui import QAction
from support import case
from window_support import button, notices, open_model, settle

FORMATS = Path(__file__).parent.parent / "formats"
REPORT = load_report(FORMATS / "report-1-fix.json")
ROOMY = 10**9

pytestmark = pytest.mark.usefixtures("home")


def stored(name, used=0, tab=None, is_unsaved=False, store=None):
    """A document with one result, as a window that has quit leaves it."""
    document, writer = Document(f"/models/{name}", tab=tab, used=used), store or Store(ROOMY)
    request = Request(Path(), [REPORT.runs[0].provider])
    version = document.add(Version(request, "As opened", file_name=name, is_unsaved=is_unsaved))
    result = version.merge(REPORT, request)
    writer.write_record(document.folder, record_of(document))
    writer.write_report(document.folder, result.id, result.report)
    if store is None:
        writer.release_all()
    return document


def names():
    return {entry.document.name for entry in Store(ROOMY).entries() if entry.document}


def restore(qtbot, window):
    window.controller.tabs.restore()
    settle(qtbot, window)
    return [document.name for document in window.controller.tabs.documents]


def test_the_released_format_opens(qtbot, window):
    shutil.copytree(FORMATS / "workspace-1", store_folder())
    assert restore(qtbot, window) == ["model.onnx"]
    document = window.state.document
    assert [(each.name, each.is_unsaved) for each in document.versions] == [("As opened", False), ("Fixed", True)]
    assert (window.state.request.dims, window.state.run.sizes, document.budget_ms) == ({"batch": 2}, {"batch": 2}, 8)
    assert window.state.run.timing.median_ms > 0
    assert [step.id for step in window.state.report.fix.steps] == ["pin-dimensions"]
    assert "cannot be run" in notices(window) and not window.runner.jobs


def test_a_released_folder_opens_with_its_stages_and_its_fixed_version(qtbot, window):
    shutil.copytree(FORMATS / "workspace-1-folder", store_folder())
    assert restore(qtbot, window) == ["language_model"]
    opened, fixed = window.state.document.versions
    assert [(each.after.phase, each.before.faults) for each in window.state.whole.fix.stages] == [
        ("prefill", 1), ("decode", 1),
    ]  # fmt: skip
    assert (opened.request.prompt_tokens, fixed.is_unsaved) == (6, True)
    window.controller.tabs.show(fixed)
    settle(qtbot, window)
    assert [run.summary.fallback_nodes for run in window.state.whole.runs] == [0, 0]


@pytest.mark.parametrize("name", [each.stem.removeprefix("report-1-") for each in sorted(FORMATS.glob("report-1-*"))])
def test_a_report_comes_back_as_it_was(name):
    report, store, folder = load_report(FORMATS / f"report-1-{name}.json"), Store(ROOMY), stored("a.onnx").folder
    store.write_report(folder, "r", report)
    assert store.read_report(folder, "r")[0].model_dump_json() == report.model_dump_json()


def test_the_least_recently_used_goes_first_but_not_what_is_open_or_unsaved():
    other_window = Store(ROOMY)
    stored("unsaved", 1, is_unsaved=True), stored("open", 2, tab=0), stored("elsewhere", 3, store=other_window)
    each = folder_size(stored("old", 4).folder)
    stored("new", 5)
    store = Store(folder_size(store_folder()))
    with pytest.raises(InputError, match="has reached its limit"):
        store.make_room(3 * each)
    assert len(names()) == 5, "nothing is cleared in vain"
    store.make_room(each // 2)
    assert names() == {"unsaved", "open", "elsewhere", "new"}


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "path"', b"[]", b'{"format": 1, "path": "x", "versions": 3}'])
def test_a_damaged_document_loses_no_other(qtbot, window, damage):
    damaged = stored("a.onnx", tab=0)
    stored("b.onnx", tab=1)
    (damaged.folder / "document.json").write_bytes(damage)
    assert restore(qtbot, window) == ["b.onnx"]
    assert window.state.report.fix == REPORT.fix
    assert "A stored document was damaged" in notices(window)
    with pytest.raises(InputError):
        Store(0).make_room(1)
    assert result_path(damaged.folder, damaged.results[0].id).exists(), "it may hold work, so only the user clears it"


def test_a_document_of_a_newer_format_is_left_alone(qtbot, window):
    record = stored("a.onnx", tab=0).folder / "document.json"
    record.write_text(newer := json.dumps({"format": 2}))
    assert restore(qtbot, window) == []
    assert (record.read_text(), Store(ROOMY).entries()[0].problem) == (newer, "From a newer onnxscope")


def test_a_damaged_result_is_made_again_and_the_choices_stay(qtbot, window):
    open_model(qtbot, window, case("dynamic_batch"), dims={"batch": 2})
    path = result_path(window.state.document.folder, window.state.result.id)
    window.close()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    qtbot.addWidget(again := MainWindow())
    restore(qtbot, again)
    assert "A stored result was damaged" in notices(again)
    assert again.state.is_answered and again.state.run.sizes == {"batch": 2}
    again.close()


def test_a_full_disk_keeps_the_earlier_files(monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    document, store = stored("a.onnx"), Store(ROOMY)
    assert store.claim(document.folder)
    before = {path: path.read_bytes() for path in document.folder.iterdir()}
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        store.write_record(document.folder, "{}")
    with pytest.raises(InputError, match="No space left"):
        store.write_report(document.folder, document.results[0].id, REPORT.model_copy(update={"fix": None}))
    assert {path: path.read_bytes() for path in document.folder.iterdir()} == before


def test_a_full_store_is_explained_and_clearing_makes_room(qtbot, window):
    stored("unsaved.onnx", is_unsaved=True)
    store = window.controller.keeper.store
    store.limit = folder_size(store_folder()) + 2000
    open_model(qtbot, window, case("dynamic_batch"), dims={"batch": 2})
    next(each for each in window.findChildren(QAction) if each.text() == "Fix").trigger()
    settle(qtbot, window)
    assert "The store has reached its limit" in notices(window)
    assert "unsaved.onnx" in names() and window.state.report.fix.steps and len(window.state.document.versions) == 1

    next(each for each in window.findChildren(QAction) if each.text() == "&Quit").trigger()
    question = window.findChild(Question)
    assert "neither saved nor stored" in question.sentence.text()
    question.reject()

    button(window.notices, "Stored work").click()
    settle(qtbot, window)
    dialog = window.findChild(StoreDialog)
    dialog.table.selectRow([row.name for row in dialog.model.rows].index("unsaved.onnx"))
    button(dialog, "Clear").click()
    question = dialog.findChild(Question)
    assert "unsaved versions of" in question.sentence.text()
    question.accept()
    dialog.limit.setValue(0.1)
    settle(qtbot, window)
    assert names() == {"dynamic_batch.onnx"} and window.settings.store_limit_mb == 100
    assert window.state.document.versions[1].file and window.state.result.is_stored

    button(dialog, "Clear all").click()
    next(each for each in dialog.findChildren(Question) if each.isVisible()).accept()
    settle(qtbot, window)
    assert (list(store_folder().iterdir()), window.state.path) == ([], None)


def test_two_windows_never_write_to_one_document(qtbot, window):
    first = stored("a.onnx", tab=0)
    assert restore(qtbot, window) == ["a.onnx"]
    qtbot.addWidget(second := MainWindow())
    assert restore(qtbot, second) == []
    assert second.controller.add_tab(Path(first.path)).folder != first.folder
    assert not second.controller.keeper.store.remove(first.folder)
    second.close()
    window.close()
    assert sorted(len(entry.document.results) for entry in Store(ROOMY).entries()) == [0, 1]


def test_a_saved_report_is_stored_only_as_a_tab(qtbot, window):
    window.controller.open(FORMATS / "report-1-fix.json")
    settle(qtbot, window)
    folder = window.state.document.folder
    window.close()
    assert [path.name for path in folder.iterdir()] == ["document.json"]
    [entry] = Store(ROOMY).entries()
    assert entry.document.versions[0].request.providers == []


def test_weights_behind_links_are_copied_under_the_names_that_the_model_uses(tmp_path):
    (tmp_path / "blobs").mkdir()
    for name, blob in (("model.onnx", "1"), ("model.onnx_data", "2"), ("config.json", "3")):
        (tmp_path / "blobs" / blob).write_text(name)
        try:
            (tmp_path / name).symlink_to(tmp_path / "blobs" / blob)
        except OSError:
            pytest.skip("this account cannot make links")
    version = Document("model.onnx").add(Version.of_file(tmp_path / "model.onnx", "As opened", Request(Path())))
    weights = (tmp_path / "blobs" / "2").resolve()
    version.stamps[str(weights)] = file_stamp(weights)
    Store(version.size * 4 - 1).copy_model(version)
    assert not version.copy.exists(), "one model may take a quarter of the store"
    Store(ROOMY).copy_model(version)
    assert {path.name == path.read_text() for path in version.copy.parent.iterdir()} == {True}
    assert len(list(version.copy.parent.iterdir())) == 3
