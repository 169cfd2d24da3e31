"""How long a folder is run for: a language model's tokens, or a pipeline's steps."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QSpinBox, QToolButton, QWidget

from ...model.defaults import DEFAULT_STEPS
from ...model.folders.results import Folder
from ...model.units import counted
from ...workflows.request import Request
from ..icons import set_icon
from ..parts import Command, command_button, plain_label
from ..popovers import Popover

_MOST = 10_000_000
_ABOUT_TOKENS = "Prefill runs the prompt, and decode makes the new tokens. A cache is made for the max length."
_ABOUT_STEPS = "The denoiser runs once for each step of an image."


class LengthsButton(QToolButton):
    def __init__(self) -> None:
        super().__init__()
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        set_icon(self, "tokens")

    def show_lengths(self, folder: Folder, request: Request, can_change: bool) -> None:
        is_pipeline = folder.kind == "diffusion"
        if is_pipeline:
            self.setText(counted(request.steps or DEFAULT_STEPS, "step"))
        else:
            self.setText(f"{folder.prompt_tokens or 0:,} + {folder.new_tokens or 0:,} tokens")
        self.setToolTip("Set the steps of an image" if is_pipeline else "Set the prompt, new tokens and max length")
        self.setEnabled(can_change)
        self.setVisible(can_change if is_pipeline else bool(folder.prompt_tokens))


class LengthsEditor(Popover):
    def __init__(self, parent: QWidget, folder: Folder, request: Request) -> None:
        is_pipeline = folder.kind == "diffusion"
        super().__init__(parent, "Steps" if is_pipeline else "Tokens")
        tokens = {
            "prompt_tokens": ("Prompt tokens", folder.prompt_tokens),
            "new_tokens": ("New tokens", folder.new_tokens),
            "max_length": ("Max length", folder.max_length or folder.context_length),
        }
        rows = {"steps": ("Steps", DEFAULT_STEPS)} if is_pipeline else tokens
        self.fields: dict[str, QSpinBox] = {}
        self._asked: dict[str, int | None] = {name: getattr(request, name) for name in rows}
        form = QFormLayout()
        for name, (label, usual) in rows.items():
            field = self.fields[name] = QSpinBox(minimum=0, maximum=_MOST)
            field.setSpecialValueText("usual")
            field.setValue(min(self._asked[name] or usual or 0, _MOST))
            field.setAccessibleName(label)
            form.addRow(label, field)
        self._before = {name: field.value() for name, field in self.fields.items()}
        limit = f" This model takes {folder.context_length:,} at most." if folder.context_length else ""
        self.form.addWidget(plain_label(_ABOUT_STEPS if is_pipeline else _ABOUT_TOKENS + limit, muted=True, wrap=True))
        self.form.addLayout(form)
        self.buttons.insertWidget(0, command_button(Command("Use the usual", self._reset)))
        self.propose(next(iter(self.fields)), None)

    def propose(self, name: str, value: int | None) -> None:
        """Typing replaces it."""
        field = self.fields[name]
        field.setValue(value or field.value())
        field.setFocus()
        field.selectAll()

    def chosen(self) -> dict[str, int | None]:
        """As fields of a request. One that the user left alone goes on following the others."""
        values = {name: field.value() for name, field in self.fields.items()}
        return {name: self._asked[name] if x and x == self._before[name] else x or None for name, x in values.items()}

    def _reset(self) -> None:
        for field in self.fields.values():
            field.setValue(0)
        self.accept()
