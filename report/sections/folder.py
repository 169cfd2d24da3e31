"""A folder as a whole: its parts, what flows between them, and how each stage fares."""

from ...model.folders.results import Flow, Folder, FolderKind, Role, stage_title
from ...model.units import counted, format_bytes, format_ms, listed
from ..document import Report
from ..stages import stage_reports
from .blocks import UNKNOWN, Section, Table, facts, sentences
from .fit import fit_sections
from .targets import marked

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
    blocks = [
        facts(about),
        *sentences("bad", *folder.problems),
        *sentences("warning", withheld_text(folder)),
        Table(rows, ("Part", "File", "Nodes", "Weights", "Hands on"), figures=(2, 3)),
        *sentences("note", f"Not used: {listed(folder.unused)}." * bool(folder.unused)),
    ]
    return Section(folder.name, blocks)


def withheld_text(folder: Folder) -> str:
    names = listed([f"`{each}`" for each in folder.withheld])
    text = f"The config names {names}. Libraries, and files outside the folder, are loaded only with --trust-config."
    return text * bool(names)


def flow_text(flow: Flow) -> str:
    target = "its next step" if flow.source == flow.target else flow.target
    if flow.kind == "cache":
        return f"a cache of {counted(len(flow.tensors), 'tensor')} to {target}"
    return f"{listed([name for name, _ in flow.tensors], 3)} to {target}" + ", through the app" * (flow.kind == "steps")


def _stages(report: Report) -> Section:
    runs = [run for stage in stage_reports(report) for run in stage.runs]
    is_timed = any(run.timing for run in runs)
    rows = [
        (
            stage_title(run.part or "", run.phase),
            marked(run.provider, run.evidence),
            *[format_ms(run.timing.median_ms) if run.timing else UNKNOWN] * is_timed,
            (run.verdict.text if run.verdict else "").replace("`", ""),
        )
        for run in runs
    ]
    columns = ("Stage", "Provider", *["One run"] * is_timed, "Verdict")
    return Section("Every stage", [Table(rows if report.stages else [], columns, figures=[2] * is_timed)])
