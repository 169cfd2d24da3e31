"""The details panel: the selected node, edge or kernel, or else the model and the device."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from ....compiler.results import Device, Kernel, NodePath
from ....diagram.palette import PATH_TITLES
from ....model.cost import executions, node_bytes, node_flops
from ....model.folders.results import stage_title
from ....model.graph import FreeDimension, Node, Tensor
from ....model.pinning import origin_of
from ....model.units import counted, format_bytes, format_flops, format_shape, format_share, listed
from ....report.document import Report, Run
from ....report.sections.environment import device_section
from ....report.sections.model import model_section
from ....widgets.details_panel import DetailsPanel, panel_section
from ....widgets.parts import Command, Row, Section, make_timer
from ..main_window import MainWindow
from ..pages import GRAPH_PAGE
from ..state import Selection

_VIEWS_THAT_SELECT = ("passes", "performance", "accuracy", "compare")
_MANY = 1000
Description = tuple[str, str, list[Section]]
"""Title, subtitle and sections."""

_MOST_LISTED = 30
_MOST_COUNTED = 3000
"""Operations are summed for a selection of up to this many nodes, which takes no noticeable time."""


def install(window: MainWindow) -> None:
    state, panel = window.state, DetailsPanel()
    window.docks.add("details", "Details", panel, "right", partial(_helps, window))

    def update() -> None:
        if state.report is None:
            panel.show_details("", "", [])
            return
        title, subtitle, sections = Describer(state.report, state.run, window.reveal).describe(state.selection)
        if not state.has_model and not state.selection:
            subtitle += f" · report saved {state.report.created[:10]}"
        added = [section for hook in window.hooks.details for section in hook(state.selection)]
        if window.view != GRAPH_PAGE and state.selection.nodes:
            show = Command("Show in the graph", partial(window.pages.open, GRAPH_PAGE))
            added.append(Section("", commands=[show], order=0))
        panel.show_details(title, subtitle, [*sections, *added])

    # A new report, or a large selection, has enough to do in its own turn of the event loop.
    later = make_timer(panel, update, once=True)
    state.changed.connect(later.start)
    state.selection_changed.connect(lambda _: later.start() if len(state.selection.nodes) > _MANY else update())
    window.page_changed.connect(lambda _: later.start())
    window.refresh_requested.connect(update)


def _helps(window: MainWindow) -> bool:
    if window.state.report is None or window.pages.is_empty or window.page == "log":
        return False
    return window.view == GRAPH_PAGE or (window.view in _VIEWS_THAT_SELECT and bool(window.state.selection))


def _rows(*pairs: tuple[str, object]) -> list[Row]:
    return [Row(label, str(value)) for label, value in pairs if value]


def _type_of(tensor: Tensor) -> str:
    container = "" if tensor.container == "tensor" else f"{tensor.container} of "
    return f"{container}{tensor.dtype or 'unknown type'}, {format_shape(tensor.shape)}"


def _plain(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_plain, value))}]"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _where(device: Device | None, path: NodePath | None) -> str:
    title = PATH_TITLES[path] if path else "not placed"
    return f"{device.upper()}, {title}" if device else title.capitalize()


class Describer:
    def __init__(self, report: Report, run: Run | None, reveal: Callable[[Selection], object]) -> None:
        self._report, self._run, self._reveal = report, run, reveal
        self._model, self._graph = report.model, report.graph

    def describe(self, selection: Selection) -> Description:
        nodes = [self._graph.node[each] for each in selection.nodes if each in self._graph.node]
        if kernel := self._find_kernel(selection.kernel):
            return self._kernel(kernel)
        if selection.tensor in self._graph.tensors:
            return self._tensor(self._graph.tensors[selection.tensor or ""])
        if nodes:
            return self._node(nodes[0]) if len(nodes) == 1 else self._group(nodes)
        return ("Kernel", selection.kernel, []) if selection.kernel else self._whole_model()

    def _whole_model(self) -> Description:
        model, graph = self._model, self._graph
        title, about = model.name, format_bytes(model.file_bytes)
        if (folder := self._report.folder) and (part := folder.part(self._report.part or "")):
            title, about = stage_title(part.name, self._report.phase), f"{part.file} · {about}"
        return title, about, [
            Section("Description", _rows(("", model.description)), order=5),
            *self._device(),
            replace(panel_section(model_section(self._report, with_sizes=False), 20), title="Model"),
            Section("Pinned sizes", _size_rows(each for each in model.dimensions if each.pinned), order=21),
            Section("Free sizes", _size_rows(each for each in model.dimensions if not each.pinned), order=22),
            Section("Inputs", self._tensor_rows(graph.inputs), order=70),
            Section("Outputs", self._tensor_rows(graph.outputs), order=70),
            Section("Metadata", _rows(*model.metadata.items()), order=65),
        ]  # fmt: skip

    def _device(self) -> list[Section]:
        run = self._run
        if run is None or run.evidence is None:
            return []
        device = panel_section(device_section(run), 10)
        rows = [*device.rows, *_rows(*run.settings.options.items())]
        return [replace(device, rows=rows, text=" ".join(run.environment.notes) or device.text)]

    def _node(self, node: Node) -> Description:
        graph = self._graph
        facts = _rows(("Domain", node.domain), ("Version", node.version), ("Module", node.module))
        if body := graph.body.get(node.graph):
            facts.append(Row("Inside", graph.label(body.owner), self._to_nodes([body.owner]), body.label))
        facts += self._cost_rows([node])
        return node.op_type, graph.label(node.id), [
            *self._placement(node),
            Section("Operator", facts, order=55),
            Section("Attributes", [Row(name, _plain(value)) for name, value in node.attributes.items()], order=60),
            Section("Inputs", self._tensor_rows(node.inputs), order=70),
            Section("Outputs", self._tensor_rows(node.outputs), order=70),
        ]  # fmt: skip

    def _placement(self, node: Node) -> list[Section]:
        run = self._run
        placed = next((each for each in run.nodes if each.id == node.id), None) if run else None
        if run is None or placed is None:
            return []
        rows = [Row("Runs on" if placed.device else "Status", _where(placed.device, placed.path))]
        if kernel := self._find_kernel(placed.kernel):
            others = f"with {counted(len(kernel.nodes) - 1, 'other node')}" if len(kernel.nodes) > 1 else ""
            select = partial(self._reveal, Selection(tuple(kernel.nodes), kernel=kernel.id))
            rows.append(Row("Kernel", "compiled partition" if kernel.compiled else kernel.op_type, select, others))
        cause = next((each for each in run.causes if each.id == placed.cause), None)
        if run.error and run.error.node == node.id:
            return [Section("Placement", rows, run.error.message, order=10)]
        if cause is None:
            return [Section("Placement", rows, order=10)]
        is_downstream = node.id in cause.downstream
        text = f"Downstream of another cause: {cause.text}" if is_downstream else f"{cause.text} {cause.advice}"
        show = Command("Go to the cause" if is_downstream else "Select all like it", self._to_nodes(cause.nodes))
        is_worth_showing = cause.nodes and (is_downstream or len(cause.nodes) > 1)
        return [Section("Placement", rows, text, [show] if is_worth_showing else [], order=10)]

    def _group(self, nodes: list[Node]) -> Description:
        ids = [node.id for node in nodes]
        chosen = set(ids)
        placed = Counter[tuple[Device | None, NodePath | None]](
            [(each.device, each.path) for each in (self._run.nodes if self._run else ()) if each.id in chosen]
        )
        places = [Row("", f"{count:,} × {_where(*where)}") for where, count in placed.most_common()]
        operators = Counter([node.op_type for node in nodes])
        return counted(len(nodes), "node"), listed([name for name, _ in operators.most_common()]), [
            Section("Placement", places, order=10),
            Section("Together", self._cost_rows(nodes), order=55),
            Section("Operators", [Row(name, f"{count:,}") for name, count in operators.most_common()], order=60),
            self._node_section("Nodes", ids),
        ]  # fmt: skip

    def _kernel(self, kernel: Kernel) -> Description:
        nodes = list(filter(None, map(self._graph.node.get, kernel.nodes)))
        text = "" if kernel.nodes else "ONNX Runtime inserted this kernel: no node of the file asks for it."
        title = "Compiled partition" if kernel.compiled else f"{kernel.op_type} kernel"
        name = self._graph.label(nodes[0].id) if nodes else kernel.id
        return title, f"{name} and {len(nodes) - 1:,} more" if nodes[1:] else name, [
            Section("Placement", [Row("Runs on", kernel.device.upper())], text, order=10),
            Section("Work", self._cost_rows(nodes), order=55),
            self._node_section("Nodes of the file", kernel.nodes),
        ]  # fmt: skip

    def _tensor(self, tensor: Tensor) -> Description:
        graph = self._graph
        is_resized = tensor.run_shape is not None and tensor.run_shape != tensor.shape
        facts = _rows(
            ("Type", tensor.dtype),
            ("Container", tensor.container != "tensor" and tensor.container),
            ("Shape", format_shape(tensor.shape)),
            ("For the run", is_resized and format_shape(tensor.run_shape)),
            ("Size", tensor.nbytes is not None and f"{format_bytes(tensor.nbytes)}, from its shape"),
            ("Values", tensor.values is not None and _plain(tensor.values)),
        )
        note = "It is also an input of the graph, so ONNX Runtime does not treat it as constant."
        crossings = [each for each in self._run.crossings if each.tensor == tensor.id] if self._run else []
        copies = [
            Row(
                f"To the {each.to_device.upper()}",
                ("size decided by the data" if each.bytes is None else format_bytes(each.bytes))
                + (f", {each.times:,} times a run" if each.times > 1 else ""),
            )
            for each in crossings
        ]
        producer = graph.producer.get(tensor.id)
        title = {"input": "Input", "constant": "Constant"}.get(tensor.role, "Tensor")
        return "Output" if tensor.id in graph.outputs else title, tensor.name, [
            Section("Crosses devices", copies, order=10),
            Section("Tensor", facts, note if tensor.overridable else "", order=20),
            self._node_section("Made by", [producer.id] if producer else []),
            self._node_section("Read by", [node.id for node in graph.consumers.get(tensor.id, [])]),
        ]  # fmt: skip

    def _cost_rows(self, nodes: Sequence[Node]) -> list[Row]:
        if len(nodes) > _MOST_COUNTED:
            return []
        graph, total = self._graph, self._model.flops
        flops = sum((node_flops(graph, node) or 0) * executions(graph, node) for node in nodes)
        moved = sum((node_bytes(graph, node) or 0) * executions(graph, node) for node in nodes)
        share = f"{format_share(min(1, flops / total))} of the model" if total else ""
        rows = [Row("Compute", f"{format_flops(flops)}, from shapes", note=share)] if flops else []
        return rows + _rows(("Bytes moved", moved and f"{format_bytes(moved)}, from shapes"))

    def _tensor_rows(self, ids: Sequence[str]) -> list[Row]:
        rows = []
        for tensor in filter(None, map(self._graph.tensors.get, ids)):
            note = _type_of(tensor)
            if tensor.role == "constant":
                note += " constant" if tensor.values is None else f" = {_plain(tensor.values)}"
            rows.append(Row("", tensor.name or tensor.id, partial(self._reveal, Selection(tensor=tensor.id)), note))
        return rows

    def _node_section(self, title: str, ids: Sequence[str]) -> Section:
        nodes = filter(None, map(self._graph.node.get, ids[:_MOST_LISTED]))
        rows = [Row(node.op_type, self._graph.label(node.id), self._to_nodes([node.id])) for node in nodes]
        return Section(title, rows, f"and {len(ids) - _MOST_LISTED:,} more" if ids[_MOST_LISTED:] else "", order=80)

    def _to_nodes(self, nodes: Sequence[str]) -> Callable[[], object]:
        return partial(self._reveal, Selection(tuple(nodes)))

    def _find_kernel(self, kernel_id: str | None) -> Kernel | None:
        kernels = self._run.kernels if self._run and kernel_id else []
        return next((kernel for kernel in kernels if kernel.id == kernel_id), None)


def _size_rows(dimensions: Iterable[FreeDimension]) -> list[Row]:
    """As inputs are listed: a name has the whole width, since exporters make long ones."""
    return [
        Row("", each.name, note=" · ".join(filter(None, (f"{each.value:,}", origin_of(each))))) for each in dimensions
    ]
