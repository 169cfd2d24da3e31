"""The tensor viewer's page, the ways to it, and the temporary files behind it."""

import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from ....model.errors import InputError
from ....model.graph import Tensor
from ....profiler.tensors.results import KeptTensor, Layer, TensorValues
from ....runtime.scratch import make_scratch_folder
from ....widgets.dialogs import choose_destination
from ....widgets.parts import Command, Row, Section, shortened
from ....workflows.request import Request
from ...jobs import tasks
from ...jobs.cleanup import clear_away
from ...jobs.job import Job
from ..main_window import MainWindow
from ..state import Selection
from .exporting import announce_saved

if TYPE_CHECKING:
    from ....widgets.tensor.view import TensorView

PAGE = "tensor"
_MOST_PER_NODE = 6
_NOT_KEPT = "A saved report has a tensor's values only if they were kept in it. Open the model to see them."
_KEEPING = (
    "Whoever gets the saved report gets these values. A large tensor is cut to a block around the chosen element."
)


def install(window: MainWindow) -> None:
    viewer = TensorViewer(window)
    window.add_page(PAGE, "Tensor", viewer.build)
    window.hooks.show_tensor = viewer.show
    window.hooks.details.append(viewer.details)
    window.hooks.graph_menu.append(viewer.menu)
    window.graph.view.activated.connect(viewer.show_double_clicked)
    window.commands.add(
        "Values of the selection", viewer.show_selected, menu="View", order=91, shortcut="Ctrl+T", needs="report"
    )
    window.state.opened.connect(viewer.forget)
    window.state.stage_changed.connect(lambda: window.pages.put_away(PAGE))
    window.pages.closed.connect(lambda name: viewer.forget() if name == PAGE else None)
    window.closing.connect(viewer.forget)


class _Folder:
    """A temporary folder that goes when its last user has let go of it."""

    def __init__(self) -> None:
        self.path, self._users = make_scratch_folder(), 1

    def hold_for(self, job: Job[Any]) -> None:
        self._users += 1
        job.ended.connect(self.release)

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            # It tries again for a while, since Windows deletes no file that is still mapped or being written.
            threading.Thread(target=clear_away, args=([], self.path), name="onnxscope-reaper").start()


class TensorViewer:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._state = window, window.state
        self._view: TensorView | None = None
        self._job: Job[TensorValues] | None = None
        self._folder: _Folder | None = None
        self._tensor: Tensor | None = None
        """None unless the tensor on the page is one of the open model."""
        self._is_kept = False
        self._origin: tuple[Request, Callable[[], object]] | None = None
        """The request that the values depend on, and what reads them again."""
        self._state.request_changed.connect(self._offer_commands)

    def build(self) -> QWidget:
        from ....widgets.tensor.view import TensorView

        self._view = TensorView()
        self._view.save_requested.connect(self._save)
        return self._view

    def details(self, selection: Selection) -> list[Section]:
        report, tensors = self._state.report, self._tensors_of(selection)
        if report and not selection:
            kept = filter(None, (report.graph.tensors.get(each.tensor) for each in report.tensors or ()))
            rows = [Row("", each.name, partial(self._show_kept, each.id)) for each in kept]
            return [Section("Values kept in the report", rows, order=72)]
        if selection.tensor and tensors:
            return [Section("", commands=[Command("Show the values", self.show_selected)], order=22)]
        shown = (each for each in tensors if self._state.has_model or self._kept(each.id))
        rows = [
            Row("Weight" if each.role == "constant" else "Output", each.name, partial(self.show, each.id))
            for each in shown
        ]
        return [Section("Show the values of", rows, order=72)]

    def menu(self, selection: Selection) -> list[Command]:
        return [
            Command(f"Show the values of {shortened(each.name, 44)}", partial(self.show, each.id))
            for each in self._tensors_of(selection or Selection(tensor=self._state.selection.tensor))
        ]

    def show_selected(self) -> None:
        if tensors := self._tensors_of(self._state.selection):
            self.show(tensors[0].id)

    def _tensors_of(self, selection: Selection) -> list[Tensor]:
        """The selected tensor, or else the node's weights, largest first, and then its outputs."""
        if (graph := self._state.graph) is None:
            return []
        if selection.tensor or len(selection.nodes) != 1 or not (node := graph.node.get(selection.nodes[0])):
            return list(filter(None, [graph.tensors.get(selection.tensor or "")]))
        inputs, outputs = (list(filter(None, map(graph.tensors.get, each))) for each in (node.inputs, node.outputs))
        weights = [each for each in inputs if each.role == "constant" and each.values is None]
        return [*sorted(weights, key=lambda each: -(each.elements or 0))[:_MOST_PER_NODE], *outputs[:_MOST_PER_NODE]]

    def show_double_clicked(self) -> None:
        """A node that has no weight would have to be run, which a double click is too easily made for."""
        selection = self._state.selection
        if selection.tensor or any(each.role == "constant" for each in self._tensors_of(selection)):
            self.show_selected()

    def show(
        self, tensor: str, other_model: Path | None = None, other_tensor: str = "", request: Request | None = None
    ) -> None:
        state = self._state
        if request is None and not state.has_model:
            self._show_kept(tensor)
            return
        if request is None and self._window.controller.is_file_changed:
            self._window.controller.reload()  # Ids count from the top of the file, so they now mean other tensors.
            return
        asked, other = request or state.request, (other_model, other_tensor) if other_model else None
        self._begin(tensor if state.has_model and asked.model == state.request.model else None)
        is_stored = self._tensor is not None and self._tensor.role == "constant" and not other
        if not (request or is_stored):
            self._origin = asked, partial(self.show, tensor, other_model, other_tensor)
        self._start(
            lambda folder: Job("Reading the tensor", tasks.read_tensor, asked, tensor, other, folder),
            runs=not is_stored,
        )

    def _show_kept(self, tensor: str) -> None:
        self._begin(tensor)
        self._is_kept = True
        if kept := self._kept(tensor):
            self._start(lambda folder: Job("Reading the tensor", tasks.restore_kept, kept, folder), runs=False)
        else:
            self._say(_NOT_KEPT)

    def forget(self) -> None:
        if self._job:
            self._job.abandon()
        if self._view:
            self._view.show_sentence("", "")
        if self._folder:
            self._folder.release()
        self._job = self._folder = self._tensor = self._origin = None
        self._is_kept = False

    def _begin(self, tensor: str | None) -> None:
        self.forget()
        graph = self._state.graph
        self._tensor = graph.tensors.get(tensor) if graph and tensor else None
        self._window.show_page(PAGE)

    def _start(self, make_job: Callable[[Path], Job[TensorValues]], runs: bool) -> None:
        """A job that `runs` the model waits for its turn, so that it disturbs no timing."""
        try:
            folder = self._folder = _Folder()
        except OSError as error:
            self._say(f"Cannot make a temporary folder: {error.strerror or error}.")
            return
        job = self._job = self._window.controller.start(make_job(folder.path), in_turn=runs, quiet=True)
        folder.hold_for(job)
        job.succeeded.connect(self._show_values)
        job.failed.connect(lambda failure: self._say(failure.message))
        self._say("Getting the values…")

    def _say(self, text: str) -> None:
        assert self._view
        self._view.show_sentence(self._tensor.name if self._tensor else "Tensor", text)
        self._offer_commands()

    def _show_values(self, values: TensorValues) -> None:
        assert self._view
        self._view.show_values(values)
        self._offer_commands()

    def _offer_commands(self) -> None:
        if not self._view:
            return
        commands, tensor = [], self._tensor
        if self._origin and self._origin[0] != self._state.request:
            tip = "The provider, sizes or inputs have changed since these values were read"
            commands.append(Command("Read again", self._origin[1], tip))
        if tensor:
            commands.append(Command("Show in the graph", partial(self._window.reveal, Selection(tensor=tensor.id))))
        if tensor and self._view.part and not self._is_kept:
            commands.append(Command("Keep in the report", partial(self._keep, tensor), _KEEPING))
        elif tensor and self._is_kept and self._kept(tensor.id):
            commands.append(Command("Remove from the report", partial(self._remove, tensor)))
        self._view.set_commands(commands)

    def _keep(self, tensor: Tensor) -> None:
        from ....profiler.tensors.keeping import with_kept

        view = self._view
        assert view and view.values and view.part
        try:
            kept = with_kept(self._every_kept, tensor.id, view.values, view.part, view.index or view.slicer.plane.at)
        except InputError as error:
            self._window.notify(str(error), "warning", key="saved")
            return
        self._is_kept = True
        self._set_kept(kept)
        self._window.notify(f"A saved report will hold values of `{tensor.name}`.", "good", key="saved")

    def _remove(self, tensor: Tensor) -> None:
        self._is_kept = False
        self._set_kept([each for each in self._every_kept if each.tensor != tensor.id])
        self._window.notify(f"A saved report will hold no values of `{tensor.name}`.", "good", key="saved")

    def _set_kept(self, kept: list[KeptTensor]) -> None:
        assert self._state.report
        self._state.show(self._state.report.model_copy(update={"tensors": kept or None}))
        self._offer_commands()

    def _kept(self, tensor: str) -> KeptTensor | None:
        return next((each for each in self._every_kept if each.tensor == tensor), None)

    @property
    def _every_kept(self) -> list[KeptTensor]:
        return (self._state.report.tensors or []) if self._state.report else []

    def _save(self, layer: Layer) -> None:
        window, report, folder = self._window, self._state.report, self._folder
        values = self._view.values if self._view else None
        assert values and folder
        sources = [*values.sources, *(report.sources.paths if report else ()), str(self._state.path or "")]

        def write(path: Path) -> None:
            job = Job(f"Writing {path.name}", tasks.save_array, layer.file, path, sources)
            folder.hold_for(window.controller.start(job, outlives_file=True))
            job.succeeded.connect(lambda _: announce_saved(window, path))

        stem = re.sub(r"[^\w.-]+", "_", values.name)[-80:].strip("._") or "tensor"
        name = f"{stem}.npy" if layer.role == "values" else f"{stem}.{layer.role}.npy"
        choose_destination(window, "NumPy array", (self._state.path or Path.home() / name).with_name(name), write)
