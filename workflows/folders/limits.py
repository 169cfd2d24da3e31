"""What a folder's app can keep of a change: it feeds the same tensors, and genai sets only what its config can say."""

from ...compiler.rewrites.editing.checks import require
from ...compiler.rewrites.interface import interface_changes
from ...model.folders.results import Folder
from ...model.reader import Model
from ...runtime.providers import real_provider
from ...runtime.providers.base import IO_BINDING, Provider
from .traps import can_share_cache


def require_same_to_the_app(before: Model, after: Model, is_pinning: bool) -> None:
    """Raises `Refusal`."""
    changes = [] if is_pinning else interface_changes(before.graph, after.graph)
    change = next((each for each in changes if each.startswith(("Input", "Output"))), "")
    require(not change, f"the folder's app needs the same inputs and outputs, and {change[:1].lower()}{change[1:-1]}")
    needs_sharing = before.step.shares_cache and can_share_cache(before)
    require(not needs_sharing or can_share_cache(after), "the cache could no longer stay in one buffer")


def option_obstacle(folder: Folder, model: Model, provider: Provider, key: str, value: str) -> str:
    """Why the app could not use this option; empty if it can."""
    provider, is_genai = real_provider(provider), folder.kind == "genai"
    if is_genai and (key == IO_BINDING or not provider.to_genai({key: value})):
        return "onnxruntime-genai has no way to set it"
    if provider.captures({key: value}) and is_genai:
        return "" if model.step.shares_cache else "onnxruntime-genai captures only a decoder whose cache is shared"
    if model.step.varying and (key == IO_BINDING or provider.captures({key: value})):
        return "it needs fixed sizes, and the tokens change them"
    return ""
