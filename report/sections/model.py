"""The model: its size, its dimensions, where it comes from, and what is wrong with it."""

from ...model.folders.results import stage_title
from ...model.pinning import origin_of
from ...model.units import format_bytes, format_flops, listed
from ..document import Report
from .blocks import Fact, Facts, Item, Items, Section, facts, sentences
from .findings import some_nodes


def model_sections(report: Report) -> list[Section]:
    model = report.model
    file = facts({"Size": format_bytes(model.file_bytes), "SHA-256": model.sha256})
    faults = [Section("Faults in the file, on any provider", [_faults(report)])] if model.faults else []
    return [model_section(report), *faults, Section("File", [file], detail=True)]


def _faults(report: Report) -> Items:
    return Items([
        Item(
            fault.text,
            fault.code,
            "bad" if fault.breaks_run else "warning",
            nodes=some_nodes(report.graph, fault.nodes),
            notes=sentences("advice", fault.advice),
        )
        for fault in report.model.faults
    ])  # fmt: skip


def model_section(report: Report, with_sizes: bool = True) -> Section:
    model, graph = report.model, report.graph
    size: dict[str, object] = {
        "Nodes": f"{len(graph.nodes):,}",
        "Weights": format_bytes(model.weight_bytes),
        "Compute": f"{'at least ' if model.uncounted_ops else ''}{format_flops(model.flops)} a run, from shapes",
    }
    if compiled := model.compiled_for:  # Its weights and its work are hidden in the compiled programs.
        said = (compiled.execution_provider, compiled.hardware, compiled.sdk_version and f"SDK {compiled.sdk_version}")
        size = {"Nodes": size["Nodes"], "Compiled for": ", ".join(filter(None, said)) or "a provider with no name"}
        size |= {"Side files": listed(compiled.side_files)} if compiled.side_files else {}
    dimensions = [
        Fact("Pinned" if each.pinned else "Free sizes", f"{each.name}={each.value}", origin_of(each))
        for each in sorted(model.dimensions, key=lambda each: not each.pinned)
        if with_sizes
    ]
    # ONNX Runtime's tools import every domain that they know of.
    used = {"", "ai.onnx"} | {node.domain for node in graph.nodes}
    opsets = ", ".join(f"{name or 'ai.onnx'} {version}" for name, version in graph.opsets.items() if name in used)
    origin = facts({"Opsets": opsets, "IR version": model.ir_version, "Exported by": model.producer}, detail=True)
    uncounted = "" if compiled else listed(model.uncounted_ops, 8)
    notes = sentences("note", uncounted and f"Not counted, for want of shapes or a formula: {uncounted}.")
    title = (
        f"{stage_title(report.part, report.phase)} ({model.name})" if report.part and report.has_stages else model.name
    )
    return Section(title, [facts(size), Facts(dimensions), origin, *sentences("warning", *model.warnings), *notes])
