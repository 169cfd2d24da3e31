"""What features hand to the window."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from ...compiler.results import Cause, Finding
from ...diagram.painting.colouring import Heat
from ...report.document import Report, Run
from ...runtime.results import ProviderStatus
from ...widgets.empty_state import Invitation
from ...widgets.parts import Command, Section
from ...workflows.request import Request
from .state import Selection

Needs = Literal["nothing", "report", "run", "model"]
"""When an action is enabled. `model` means that a model is open and has been read, not a saved report."""
MenuName = Literal["File", "Edit", "View", "Model", "Analyse", "Help"]


@dataclass(frozen=True)
class ColourMode:
    title: str
    is_available: Callable[[Run], bool]
    heat: Callable[[Run], Heat]


class ShowTensor(Protocol):
    def __call__(
        self, tensor: str, other_model: Path | None = None, other_tensor: str = "", request: Request | None = None
    ) -> object:
        """`tensor` is an id in the open model, or in that of `request`. It is what is expected of `other_tensor`."""


@dataclass
class Hooks:
    """Features append to these lists. Each function is asked anew whenever its place is redrawn."""

    verdict_buttons: list[Callable[[Run], Iterable[Command]]] = field(default_factory=list)
    finding_buttons: list[Callable[[Cause | Finding], Iterable[Command]]] = field(default_factory=list)
    remedies: list[Callable[[str], Iterable[Command]]] = field(default_factory=list)
    """Buttons for the message of a failure."""
    advised: dict[str, Callable[[str, Sequence[str]], Command | None]] = field(default_factory=dict)
    """By command, the button for advice that names it. It is given the flags, and the nodes in question."""
    graph_menu: list[Callable[[Selection], Iterable[Command]]] = field(default_factory=list)
    details: list[Callable[[Selection], Iterable[Section]]] = field(default_factory=list)
    """An empty selection stands for the model as a whole."""
    openers: list[Callable[[list[Path]], bool]] = field(default_factory=list)
    """Get the first look at dropped or chosen files, and return True if they dealt with them."""
    invitations: dict[str, Callable[[], Invitation | None]] = field(default_factory=dict)
    """By page or view: what stands in for it while it has nothing to show, or None once it has."""
    offered: dict[str, Callable[[], bool]] = field(default_factory=dict)
    """By page: whether it has a tab, for one that only some documents have."""
    views: dict[str, Callable[[], object]] = field(default_factory=dict)
    """By `--view` name: called once the file has been inspected. A screenshot then waits for every job to end."""
    compare_files: Callable[..., object] = lambda *_, **__: None
    """Runs models, or reads saved reports, and holds each against the first. See `FileComparison.compare`."""
    show_comparison: Callable[[Report, dict[str, Any]], object] = lambda *_: None
    """Takes a report of several files, which stands apart from the open one, and the values stored with it."""
    fix_for_all: Callable[[list[str]], object] = lambda _: None
    """Looks for one model that is best over these providers."""
    get_provider: Callable[[ProviderStatus], object] = lambda _: None
    """Installs or downloads a missing one."""
    check_providers: Callable[[], object] = lambda: None
    show_tensor: ShowTensor = lambda *_, **__: None
    """Opens the tensor viewer."""
    offer_pins: Callable[[dict[str, int], str, Callable[..., object]], object] = lambda *_: None
    """Takes sizes and their caution, and calls back with `dims` and `run_dims`: after the editor, if there is one."""
