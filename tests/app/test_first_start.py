"""The window tells of an NPU that it cannot use, and checks the providers."""

from onnxscope.app.jobs import tasks
from onnxscope.app.jobs.job import Job
from onnxscope.app.window.features import provider_check
from onnxscope.runtime.results import Chip, ProviderStatus
from onnxscope.widgets.check_dialog import CheckDialog
from onnxscope.widgets.dialogs import Question
from onnxscope.widgets.welcome import Welcome
from PySide6.QtWidgets import QApplication, QLabel
from support import case
from window_support import button, notices, open_model, settle

CPU = ProviderStatus("cpu", "CPU", "cpu", True, "hardware")
MACHINE = [CPU], "cpu", [Chip("<b>Boost", "npu", reason="It has no driver."), Chip("Core", "cpu", providers=["cpu"])]


def test_an_idle_npu_is_told_of_once_wherever_the_user_is(qtbot, window):
    window.resize(1280, 900)
    QApplication.processEvents()
    window.devices.show(MACHINE)
    assert button(window, "<b>Boost")
    assert any("It has no driver." in label.text() for label in window.findChild(Welcome).findChildren(QLabel))
    assert notices(window) == ""

    window.resize(1280, 420)
    qtbot.waitUntil(lambda: not window.findChild(Welcome).shows_first_device())
    window.devices.show(MACHINE)
    assert "Boost" in notices(window)

    open_model(qtbot, window, case("clean_cnn"))
    assert "Boost`, cannot be used yet. It has no driver." in notices(window)


def test_a_laptops_screen_shows_the_chips_without_scrolling(window):
    window.resize(1280, 650)
    QApplication.processEvents()
    window.devices.show(MACHINE)
    QApplication.processEvents()
    assert window.findChild(Welcome).shows_first_device() and notices(window) == ""


def test_a_question_can_be_answered_by_keyboard(qtbot, window):
    agreed = []
    question = Question(window, "Add another machine", "", "Add")
    name = question.add_line("Name", "laptop")
    question.ask(lambda: agreed.append(name.text()))
    qtbot.keyClicks(question.focusWidget(), "desk\r")
    assert agreed == ["desk"]


def test_the_check_is_a_click_away_and_its_report_can_be_copied(qtbot, window, monkeypatch):
    monkeypatch.setattr(provider_check, "Job", lambda title, _: Job(title, tasks.check_providers, ["cpu"]))
    button(window.findChild(Welcome), "Check").click()
    dialog = window.findChild(CheckDialog)
    assert not button(dialog, "Copy report").isEnabled()
    settle(qtbot, window)

    assert [row[1] for row in dialog.table.rows.table.rows] == ["cpu"]
    button(dialog, "Copy report").click()
    assert "| cpu | hardware | all on the CPU | right" in QApplication.clipboard().text()

    button(dialog, "Check again").click()
    dialog.reject()
    assert not window.runner.jobs
