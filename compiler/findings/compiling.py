"""Compiling at load: what it costs, and whether this machine can use a model that is already compiled."""

from collections.abc import Iterator

from ...model.compiled import COMPATIBILITY_KEY, CONTEXT
from ...model.graph import CompiledFor, ModelInfo
from ...model.units import format_ms
from ...runtime.providers import find_known_provider
from ...runtime.results import Blame, Environment
from ...runtime.skipping import skipping
from ...runtime.worker.messages import CPU_PROVIDER
from ..placement.placer import Placer
from ..results import Finding

# A few nodes never take long for their own sake, but a busy machine can make it seem so.
_SLOW_S, _MANY_NODES, _SLOW_FOR_FEW_NODES_S = 0.2, 20, 10.0
_COMPILE_AGAIN = "Compile the original model again on this machine, with `onnxscope tune`."


def compiled_for_words(compiled: CompiledFor) -> str:
    known = find_known_provider(compiled.execution_provider)
    name = known.title if known else f"`{compiled.execution_provider}`" if compiled.execution_provider else "a provider"
    details = [f"`{compiled.hardware}`"] * bool(compiled.hardware)
    details += [f"SDK `{compiled.sdk_version}`"] * bool(compiled.sdk_version)
    return f"{name} ({', '.join(details)})" if details else name


def compiling_findings(placer: Placer) -> Iterator[Finding]:
    """For a model that has been placed."""
    if placer.identify()[0] not in ("hardware", "emulated"):
        return
    if compiled := placer.model.info.compiled_for:
        yield _usable(placer, compiled)
        return
    nodes = sum(len(part.nodes) for part in placer.assignments if part.provider != CPU_PROVIDER)
    seconds = placer.load_seconds
    if placer.provider.compiles and nodes and seconds > (_SLOW_S if nodes >= _MANY_NODES else _SLOW_FOR_FEW_NODES_S):
        text = f"{placer.provider.title} compiles the model at every load, which took {format_ms(1000 * seconds)} here."
        yield Finding("compiles-at-load", "compiles-at-load", text, placer.provider.cure_for_slow_loading, "note")


def _usable(placer: Placer, compiled: CompiledFor) -> Finding:
    text = f"The model is already compiled, for {compiled_for_words(compiled)}, and this machine loads it"
    key = f"{COMPATIBILITY_KEY}{compiled.execution_provider}"
    opinion = ""
    if said := next((each.value for each in placer.model.proto.metadata_props if each.key == key), ""):
        with skipping("Asking the provider about the compiled model"):
            opinion = placer.session.judge_compiled(said)
    if opinion in ("EP_SUPPORTED_PREFER_RECOMPILATION", "EP_UNSUPPORTED"):
        text += ", but the provider says that it was made for another chip or driver."
        return Finding("compiled-model", "compiled-for-another", text, _COMPILE_AGAIN)
    text += " in an emulator, which does not show that a chip will." if placer.identify()[0] == "emulated" else "."
    advice = "To see its nodes, or to check its outputs, open or compare the model that it was compiled from."
    if any(node.op_type != CONTEXT for node in placer.model.graph.nodes):
        text += " The work in its compiled parts cannot be counted, so the accelerated share is understated."
    return Finding("compiled-model", "compiled-model", text, advice, "note")


def blame_for_compiled(info: ModelInfo, environment: Environment, stage: str) -> tuple[Blame, str]:
    """The CPU cannot run such a model, so this goes by what the file says of itself."""
    compiled = info.compiled_for
    assert compiled is not None
    made_for = f"It was compiled for {compiled_for_words(compiled)}"
    known = find_known_provider(compiled.execution_provider)
    if known and known is not find_known_provider(environment.execution_provider):
        return "settings", f"{made_for}, and runs nowhere else. Use -p {known.id}, or the model that it came from."
    if not known and compiled.execution_provider.lower() not in ("", environment.execution_provider.lower()):
        return "settings", f"{made_for}, and runs nowhere else. Use that provider, or the model that it came from."
    if stage != "load":
        return "unknown", "The CPU cannot run a compiled model. Try the model that it was compiled from."
    ours = known.sdk_version(environment) if known else ""
    if not (ours and compiled.sdk_version):
        return "unknown", f"{made_for}. The chip or driver differs, or its program is damaged. {_COMPILE_AGAIN}"
    if not f"{compiled.sdk_version.removeprefix('v')}.".startswith(f"{ours}."):
        return "machine", f"{made_for}, and this machine has SDK {ours}. {_COMPILE_AGAIN}"
    files = ", ".join(f"`{name}`" for name in compiled.side_files)
    what = f"{files} is damaged, is another model's," if files else "its program is damaged"
    return "file", f"{made_for}, which this machine has. So {what} or is for another chip. {_COMPILE_AGAIN}"
