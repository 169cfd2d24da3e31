"""A folder as a whole: its parts, what flows between them, and how each stage fares."""

from collections.abc import Mapping
from typing import TypeVar

from ...model.folders.results import Flow, Folder, FolderKind, Role, StageName, stage_of, stage_title
from ...model.units import counted, format_bytes, format_ms, listed
from ..document import Report
from ..stages import stage_reports
from .blocks import UNKNOWN, Section, Table, facts, sentences
from .fit import fit_sections
from .targets import marked

T = TypeVar("T")

KIND_TITLES: dict[FolderKind, str] = {
    "genai": "onnxruntime-genai", "optimum": "Optimum export", "diffusion": "Diffusion pipeline",
}  # fmt: skip
ROLE_TITLES: dict[Role, str] = {
    "decoder": "Decoder", "encoder": "Encoder", "embedding": "Embedding", "text-encoder": "Text encoder",
    "denoiser": "Denoiser", "image-decoder": "Image decoder", "image-encoder": "Image encoder", "model": "Model",
}  # fmt: skip


def folder_sections(report: Report) -> list[Section]:
    """Of the whole report, and not of one of its stages. Empty for a single model."""
    if not (folder := report.folder):
        return []
    return [each for each in (folder_section(folder), *fit_sections(folder), _stages(report)) if each.blocks]


def folder_section(folder: Folder) -> Section:
    about = {
        "Kind": KIND_TITLES[folder.kind],
        "Type": folder.model_type,
        "Context": folder.context_length and f"{folder.context_length:,} tokens",
        "Cache": folder.cache_bytes_per_token and f"{format_bytes(folder.cache_bytes_per_token)} a token, from shapes",
        "Config's provider": folder.provider,
    }
    rows = [
        (
            part.name,
            part.file,
            *((UNKNOWN, UNKNOWN) if part.problem else (f"{part.nodes:,}", format_bytes(part.weight_bytes))),
            tuple(flow_text(flow) for flow in folder.flows if flow.source == part.name),
        )
        for part in folder.parts
    ]
    columns = ("Part", "File", "Nodes", "Weights", *["Hands on"] * bool(folder.flows))
    blocks = [
        facts(about),
        *sentences("bad", *folder.problems),
        *sentences("warning", withheld_text(folder)),
        Table([row[: len(columns)] for row in rows], columns, figures=(2, 3)),
        *sentences("note", unused_text(folder)),
    ]
    return Section(folder.name, blocks)


def unused_text(folder: Folder) -> str:
    cure = " To use one, put it in a folder of its own with the configs." * (folder.kind == "optimum")
    return f"Not used: {listed(folder.unused)}.{cure}" * bool(folder.unused)


def withheld_text(folder: Folder) -> str:
    names = listed([f"`{each}`" for each in folder.withheld])
    text = f"The config names {names}. Libraries, and files outside the folder, are loaded only with --trust-config."
    return text * bool(names)


def flow_text(flow: Flow) -> str:
    target = "its next step" if flow.source == flow.target else flow.target
    if flow.kind == "cache":
        return f"a cache of {counted(len(flow.tensors), 'tensor')} to {target}"
    return f"{listed([name for name, _ in flow.tensors], 3)} to {target}" + ", through the app" * (flow.kind == "steps")


def titled_stages(said: Mapping[StageName, T]) -> dict[str, T]:
    """By each stage's title. A part whose phases have the same to say is named once."""
    titled = {}
    for (part, phase), own in said.items():
        phases = [each for stage, each in said.items() if stage[0] == part]
        titled[f"{part}, both phases" if phases == [own, own] else stage_title(part, phase)] = own
    return titled


def _stages(report: Report) -> Section:
    is_timed = any(run.timing for run in report.runs)
    by_provider: dict[str, dict[StageName, tuple[str, ...]]] = {}
    for run in (run for stage in stage_reports(report) for run in stage.runs):
        by_provider.setdefault(run.provider, {})[stage_of(run)] = (
            marked(run.provider, run.evidence),
            *[format_ms(run.timing.median_ms) if run.timing else UNKNOWN] * is_timed,
            (run.verdict.text if run.verdict else "").replace("`", ""),
        )
    rows = [(title, *cells) for said in by_provider.values() for title, cells in titled_stages(said).items()]
    columns = ("Stage", "Provider", *["One run"] * is_timed, "Verdict")
    return Section("Every stage", [Table(rows if report.stages else [], columns, figures=[2] * is_timed)])
