"""The Providers dialog does what the commands do."""

import sys

from onnxscope.app.window.features.provider_choice import use_provider
from onnxscope.app.window.features.providers import Providers
from onnxscope.runtime.results import Catalog, CatalogRow, Chip, Contents, Environment, ProviderStatus, RuntimeStatus
from onnxscope.runtime.runtimes import list_runtimes
from onnxscope.widgets.dialogs import Question
from onnxscope.widgets.providers_dialog import ProvidersDialog
from onnxscope.widgets.welcome import Welcome
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication
from window_support import PATIENCE_MS, button, settle, window  # noqa: F401

STATUSES = [
    ProviderStatus("cuda", "NVIDIA CUDA", "gpu", False, reason="No runtime has it.", recipe="cuda"),
    ProviderStatus("cpu", "CPU", "cpu", True, "hardware", Environment(adapter="<b>Chip</b>", notes=["<i>A note"])),
]


def open_dialog(window):  # noqa: F811
    window.devices.statuses = STATUSES
    next(action for action in window.findChildren(QAction) if action.text() == "&Providers…").trigger()
    return window.findChild(ProvidersDialog)


def choose(page, row):
    page.table.setCurrentItem(page.table.topLevelItem(row))


def test_a_missing_provider_offers_the_step_that_gets_it(qtbot):
    dialog = ProvidersDialog()
    qtbot.addWidget(dialog)
    dialog.show_providers(STATUSES)
    assert "&lt;i&gt;A note" in dialog.providers.detail.text()

    choose(dialog.providers, 1)

    with qtbot.waitSignal(dialog.install_requested) as asked:
        button(dialog.providers, "Install NVIDIA CUDA").click()
    assert asked.args == ["cuda"]


def test_a_download_is_asked_about_first(qtbot, window):  # noqa: F811
    dialog = open_dialog(window)
    dialog.show_catalog(Catalog("winml", [CatalogRow("qnn", "Qualcomm NPU", "not-downloaded")]))
    jobs = list(window.runner.jobs)

    button(dialog.catalog, "Download").click()
    dialog.findChild(Question).reject()

    assert list(window.runner.jobs) == jobs


def test_a_python_is_adopted_and_then_listed(qtbot, window):  # noqa: F811
    dialog = open_dialog(window)
    button(dialog.runtimes, "Use a Python").click()
    question = dialog.findChild(Question)
    assert not question.agree.isEnabled()
    for line, text in zip(question.lines, ("mine", sys.executable), strict=True):
        line.setText(text)

    question.agree.click()
    qtbot.waitUntil(lambda: dialog.message.isVisible(), timeout=PATIENCE_MS)
    assert "Added" in dialog.message.text()
    window.devices.survey().abandon()
    dialog.tabs.setCurrentWidget(dialog.runtimes)
    settle(qtbot, window)

    assert [runtime.name for runtime in list_runtimes()] == ["default", "mine"]
    assert dialog.runtimes.table.topLevelItem(1).text(0) == "mine"


def test_the_npu_of_the_pc_is_one_click_away_and_then_the_default(window, monkeypatch):  # noqa: F811
    added = []
    monkeypatch.setattr(Providers, "_add_runtime", lambda _, name: added.append(name))
    npu = ProviderStatus("qnn", "Qualcomm NPU", "npu", False, recipe="qnn")
    window.state.request.providers = []
    window.resize(1280, 900)
    QApplication.processEvents()
    window.devices.show(([*STATUSES, npu], "cpu", [Chip("Hexagon", "npu", offer=npu)]))
    assert not window.notices.banners

    button(window.findChild(Welcome), "Get Qualcomm NPU").click()
    assert (added, window.state.provider) == (["qnn"], "cpu")

    window.devices.show(([*STATUSES, ProviderStatus("qnn", "Qualcomm NPU", "npu", True, "hardware")], "qnn"))
    assert (window.state.provider, button(window, "Get Qualcomm")) == ("qnn", None)
    use_provider(window, "cpu")
    window.devices.show((window.devices.statuses, "qnn"))
    assert window.state.provider == "cpu"


def test_another_machine_is_asked_for_again_as_it_was_typed(qtbot, window, server):  # noqa: F811
    dialog = open_dialog(window)
    button(dialog.runtimes, "Add another machine").click()
    question = dialog.findChild(Question)
    assert "is copied there" in question.sentence.text()
    for line, text in zip(question.lines, ("laptop", "stranger"), strict=False):
        line.setText(text)

    question.agree.click()
    qtbot.waitUntil(lambda: dialog.message.isVisible(), timeout=PATIENCE_MS)
    settle(qtbot, window)

    assert "host key that is not known" in dialog.message.text()
    button(dialog.runtimes, "Add another machine").click()
    assert [line.text() for line in dialog.findChildren(Question)[-1].lines] == ["laptop", "stranger", ""]


def test_only_another_machine_has_a_cache_to_clear(qtbot):
    dialog = ProvidersDialog()
    qtbot.addWidget(dialog)
    there = RuntimeStatus("laptop", "remote", ["python"], Contents("1.24.4"), ["cpu"], "me@laptop", 5_000_000)
    dialog.show_runtimes([RuntimeStatus("default", "default", ["python"], Contents("1.24.4")), there])
    assert button(dialog.runtimes, "Clear") is None

    choose(dialog.runtimes, 1)

    assert "holds 5&nbsp;MB" in dialog.runtimes.detail.text()
    with qtbot.waitSignal(dialog.clear_cache_requested) as asked:
        button(dialog.runtimes, "Clear").click()
    assert asked.args == ["laptop"]
