"""Why a generation failed, and whose fault that is."""

import re
from collections.abc import Callable
from dataclasses import replace

from ..compiler.placement.failures import explain_failure
from ..model.folders.results import GENAI_CONFIG
from ..model.units import format_bytes
from ..profiler.generation.genai_config import is_named_by
from ..profiler.generation.genai_engine import PACKAGE
from ..profiler.generation.results import Generation
from ..profiler.generation.wiring import require_every_part
from ..runtime.results import Blame, Failure, ProviderError, SessionSettings
from ..runtime.session import Session
from ..runtime.targets import Target
from .analysis import Analysis
from .stages import Stages

Trial = Callable[[Target], None]
"""Generates briefly with the same engine. Raises `ProviderError`."""

_BAD_CONFIG = re.compile(r"Error encountered while parsing '[^']*' (?:JSON Error: )?(.*?)(?: at line \d+ index \d+)?$")
_NOT_BUILT = re.compile(
    r"(?i)not been built with|not (enabled|supported) in this build|cuda interface not available|"
    r"onnxruntime-genai-cuda\.(so|dll)|unknown provider name"
)
_OWN_FOLDER = re.compile(r"[^\s'\"]*genai-\w{8}[\\/]")
_WORTH_ASKING_BYTES = 2**28
_SHORTER = "The cache is allocated for max_length tokens: lower that with --max-length, and in the app."


def require_worth_trying(folder: Stages, generation: Generation, session: Session) -> None:
    """A cache beyond the memory would not fail cleanly: the system would swap, or end some program."""
    info, length = folder.opened.info, generation.max_length or 0
    if info.kind == "genai":
        require_every_part(folder.opened)
    if problems := [each for model in folder.opened.models.values() for each in model.info.problems]:
        raise ProviderError(Failure("start", problems[0], blame="file"))
    if generation.engine == PACKAGE and not folder.opened.layout.config.content:
        raise ProviderError(Failure("start", f"{PACKAGE} cannot do without a sound {GENAI_CONFIG}.", blame="file"))
    cache = (info.cache_bytes_per_token or 0) * length * info.beams * info.shares_cache
    room = session.read_memory().room_bytes if cache > _WORTH_ASKING_BYTES else None
    if room and cache + sum(part.weight_bytes for part in info.parts) > room:
        text = (
            f"It was not tried: a cache for {length:,} tokens takes {format_bytes(cache)}, which does not fit "
            f"beside the weights in the {format_bytes(room)} that there are."
        )
        raise ProviderError(Failure("start", text, blame="settings", blame_reason=_SHORTER))


def explain(error: ProviderError, analysis: Analysis, target: Target, generation: Generation, trial: Trial) -> Failure:
    raw = error.failure
    if raw.blame != "unknown":  # It is in our own words already.
        return raw
    raw.message, raw.detail = (_OWN_FOLDER.sub("", each) for each in (raw.message, raw.detail))
    engine = f"{generation.engine} {generation.engine_version}".strip()
    if generation.engine == PACKAGE and (known := _refusal(raw, engine, target)):
        return known
    failure = replace(explain_failure(error, analysis.model.graph, target.provider), node=None)
    if failure.stage == "start":
        failure.blame, failure.blame_reason = "machine", "`onnxscope providers` says what this provider needs."
    elif failure.blame == "machine" and analysis.folder and analysis.folder.opened.info.shares_cache:
        failure.blame_reason = _SHORTER * ("alloc" in failure.detail.lower() or "memory" in failure.detail.lower())
    elif failure.blame == "unknown" and failure.kind != "timeout":
        analysis.observer.progress("Finding out whose fault the failure is")
        failure.blame, failure.blame_reason = _judge(analysis, target, generation, trial)
    return failure


def _refusal(failure: Failure, engine: str, target: Target) -> Failure | None:
    if found := _BAD_CONFIG.search(failure.detail.strip()):
        is_newer = "Unknown value" in found[1]
        reason = f"Correct {GENAI_CONFIG}" + f", or use the {PACKAGE} that the folder was built for" * is_newer
        text = f"{engine} refuses {GENAI_CONFIG}: {found[1]}."
        return replace(failure, message=text, blame="file", blame_reason=f"{reason}.")
    if "Config path must" in failure.detail:
        text = f"{engine} opens no file outside the folder, whoever trusts the config."
        return replace(failure, message=text, blame="file", blame_reason="Move the file into the folder.")
    if "graph capture" in failure.detail.lower():
        text = f"{target.provider.title} cannot capture the graph, which takes every node on the device."
        reason = "Bring the nodes that fall back onto the device, as `onnxscope fix` tries to, or turn the capture off."
        return replace(failure, message=text, blame="settings", blame_reason=reason)
    if "Could not allocate the key-value cache" in failure.detail:
        text = f"{target.provider.title} has no room for the cache."
        return replace(failure, message=text, blame="settings", blame_reason=_SHORTER)
    if _NOT_BUILT.search(failure.detail):
        text = f"This build of {engine} cannot use {target.provider.title}."
        return replace(failure, message=text, blame="machine", blame_reason=target.provider.how_to_get())
    if failure.stage == "start" and ("onnxruntime_genai" in failure.detail or "API version" in failure.detail):
        reason = "Install the build of it that goes with this runtime's ONNX Runtime."
        return replace(
            failure, message=f"{engine} cannot start: {failure.detail}", blame="machine", blame_reason=reason
        )
    return None


def _judge(analysis: Analysis, target: Target, generation: Generation, trial: Trial) -> tuple[Blame, str]:
    def works(on: Target) -> bool:
        try:
            trial(on)
        except ProviderError:
            return False
        return True

    info, provider = analysis.report.folder, target.provider
    assert info is not None
    runs = [run for run in analysis.report.runs if run.provider == target.spec]
    if failed := next((run.error for run in runs if run.error and run.error.blame != "unknown"), None):
        return failed.blame, failed.blame_reason or "One of its parts fails in an ordinary session too."
    plain = analysis.target_for(target.spec.partition(",")[0], SessionSettings())
    if plain.settings != target.settings and works(plain):
        return "settings", "It works without the options, level and passes that you chose."
    is_own = is_named_by(info.provider, provider)
    if provider.device != "cpu" and works(analysis.target_for(f"cpu@{target.runtime.name}", SessionSettings())):
        if generation.engine == PACKAGE and not is_own:
            return "settings", f"It generates on the CPU. Use a folder that was built for {provider.title}."
        return "provider", f"It generates on the CPU, so the fault lies with {provider.title}, or with how it is used."
    if generation.engine == PACKAGE and not is_own:
        return "unknown", f"The folder was not built for {provider.title}. Try the provider that its config names."
    if info.withheld:
        return "unknown", "It may need what the config names outside the folder. If you trust that, add --trust-config."
    if generation.engine == PACKAGE and provider.device == "cpu" and runs and not any(run.error for run in runs):
        return "file", f"Its parts load in ordinary sessions, so {GENAI_CONFIG} may not describe them rightly."
    return "unknown", "It fails on the CPU too." * (provider.device != "cpu")
