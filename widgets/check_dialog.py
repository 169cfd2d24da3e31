"""The providers' check: its results, and the report as it would be shared."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QScrollArea, QTabWidget, QWidget

from ..report.provider_check import PRIVACY, CheckResult
from ..report.sections.provider_check import RESULT_TONES, headline, remarks, results_table
from .banner import Banner
from .layouts import DIALOG_MARGINS, hbox, vbox
from .parts import Command, command_button, sentence_html, sentence_label
from .section_table import SectionTable
from .status import ProgressLine
from .text_view import TextView

_MOST_ROWS = 8


class CheckDialog(QDialog):
    again_requested = Signal()
    save_requested = Signal(str)
    """With the report's text."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check providers")
        self.resize(880, 420)
        self._markdown = ""
        self.banner, self.progress, self.remarks = Banner(), ProgressLine(), sentence_label()
        self.table, self.report = SectionTable("Results", 1, RESULT_TONES), TextView()
        self.remarks.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.remarks.setMargin(9)
        self.remarks.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        scroller, results = QScrollArea(widgetResizable=True), QWidget()
        scroller.setWidget(self.remarks)
        vbox(self.table, scroller, on=results, grow=scroller, spacing=0)
        tabs = QTabWidget()
        tabs.addTab(results, "Results")
        tabs.addTab(self.report, "Report")
        self._again = command_button(Command("Check again", self.again_requested.emit))
        self._copy = command_button(Command("Copy report", self._copy_report, "As Markdown, for an issue"), True)
        self._save = command_button(Command("Save report…", lambda: self.save_requested.emit(self._markdown)))
        close = command_button(Command("Close", self.reject))
        footer = hbox(self.progress, self._copy, self._save, self._again, close, grow=self.progress)
        privacy = sentence_label(PRIVACY, muted=True)
        vbox(self.banner, tabs, privacy, footer, on=self, grow=tabs, margins=DIALOG_MARGINS)

    def show_running(self) -> None:
        advice = "Its placement, its answer and its timing are checked. That takes a few seconds for each."
        self.banner.show_message("Running a small known model on each provider.", advice=advice)
        self._show_report("", is_over=False)

    def show_failure(self, text: str) -> None:
        self.banner.show_message(text, "bad")
        self._show_report("")

    def show_result(self, result: CheckResult) -> None:
        check, verdict = result.found, headline(result.found)
        self.banner.show_message(verdict.text, verdict.tone)
        self.table.show_table(results_table(check))
        self.table.fit_height(_MOST_ROWS)
        self._show_report(result.markdown)
        idle = (each.warning for each in check.chips if not each.providers)
        texts = (*(each.text for each in remarks(check)), *idle)
        self.remarks.setText("".join(f"<p>{sentence_html(text)}</p>" for text in texts))

    def _show_report(self, markdown: str, is_over: bool = True) -> None:
        self._markdown = markdown
        self.report.set_text(markdown)
        self.remarks.clear()
        self.progress.show_remark("")
        for part in (self._copy, self._save):
            part.setEnabled(bool(markdown))
        self.table.setVisible(bool(markdown))
        self._again.setEnabled(is_over)

    def _copy_report(self) -> None:
        QApplication.clipboard().setText(self._markdown)
        self.progress.show_remark("Copied.")
