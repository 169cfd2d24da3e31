"""The two ends of the status bar."""

from PySide6.QtCore import QElapsedTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from ..report.document import Run
from ..report.sections.environment import EVIDENCE
from .layouts import hbox
from .parts import ElidedLabel, make_timer, plain_label, plain_tip, shortened, tool_button

_STEPS = 1000


class ProgressLine(QWidget):
    cancel_clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.stage = ""
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedSize(110, 5)
        self._label = ElidedLabel()
        self._remark = ""
        self.cancel_button = tool_button("Cancel", self.cancel_clicked.emit)
        self._clock = QElapsedTimer()
        self._ticker = make_timer(self, self._show_stage, 1000)
        self._others = 0
        hbox(self._bar, self.cancel_button, self._label, on=self, grow=self._label, margins=(8, 0, 0, 0))
        self.setMinimumHeight(self.cancel_button.sizeHint().height())

    def show_progress(self, stage: str, fraction: float | None, others: int) -> None:
        if stage != self.stage:
            self._clock.start()
            self._ticker.start()
        self.stage, self._others = stage, others
        self._bar.setMaximum(0 if fraction is None else _STEPS)
        self._bar.setValue(round(_STEPS * min(1, max(0, fraction or 0))))
        self._show_stage()
        self._bar.show()
        self.cancel_button.show()

    def show_remark(self, text: str) -> None:
        """A running job's stage comes first."""
        self._remark = text
        if not self.stage:
            self._label.setText(text)

    def show_idle(self) -> None:
        self.stage = ""
        self._ticker.stop()
        self._label.setText(self._remark)
        self._bar.hide()
        self.cancel_button.hide()

    def _show_stage(self) -> None:
        seconds = self._clock.elapsed() // 1000
        elapsed = f" {seconds} s" if seconds >= 2 else ""
        others = f"  (and {self._others} more)" if self._others else ""
        self._label.setText(f"{' '.join(self.stage.split())}…{elapsed}{others}")


class DeviceLabel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.label = plain_label(muted=True)
        self.evidence = plain_label(bold=True)
        hbox(self.label, self.evidence, on=self, margins=(0, 0, 8, 0))

    def show_run(self, run: Run | None) -> None:
        self.setVisible(bool(run and run.evidence))
        if run and run.evidence:
            environment = run.environment
            runtime = environment.ort_version and f"ONNX Runtime {environment.ort_version}"
            machine = f" on {shortened(environment.runtime, 30)}" * environment.is_remote
            parts = (shortened(environment.adapter or run.title, 60) + machine, shortened(runtime, 40))
            self.label.setText(" ".join(" · ".join(filter(None, parts)).split()) + " ·")
            self.evidence.setText(run.evidence)
            self.setToolTip(plain_tip("\n".join([EVIDENCE[run.evidence], *environment.notes])))
