"""Code that makes, in the user's own program, the session that onnxscope made.

`describe_session` says what the session is, and `session_code` fills a language's template with that. Whatever comes
from a model or a user enters a template through `literal`, so that it stays text.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from ..model.graph import Graph, ModelInfo
from ..resources import templates
from .targets import Target
from .worker.messages import CPU_PROVIDER, LEVELS


@dataclass(frozen=True)
class SessionDescription:
    provider: str
    """ONNX Runtime's name for it."""
    device_type: str = ""
    """`GPU` or `NPU`. Empty where the provider is asked for by name, and picks its device by its options."""
    adapter: int | str = 0
    """The device's position among the provider's, or part of its name in lower case."""
    type_option: str = ""
    """The provider option that takes `device_type`, in a build that lists no device for the provider."""
    plugin_library: str = ""
    plugin_module: str = ""
    """The Python package that has the provider's library."""
    preloads_libraries: bool = False
    windows_ml: bool = False
    """The provider's library comes from Windows ML's catalog."""
    variables: dict[str, str] = field(default_factory=dict)
    provider_options: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    level: str = LEVELS["all"]
    disabled_passes: list[str] = field(default_factory=list)
    pins: dict[str, int] = field(default_factory=dict)
    custom_op_libraries: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What code cannot say. Each is one line of ASCII, for a comment."""

    @property
    def is_cpu(self) -> bool:
        return self.provider == CPU_PROVIDER


def describe_session(target: Target, model: ModelInfo, graph: Graph) -> SessionDescription:
    """Raises `InputError` for settings that the provider cannot take."""
    provider, binding = target.provider, target.binding()
    names = Counter(node.name for node in graph.nodes)
    forced = [graph.node[node].name for node in target.settings.force_cpu if node in graph.node]
    nameable = [name for name in forced if name and names[name] == 1]
    spec = target.with_settings(replace(target.settings, force_cpu=nameable)).session_spec()
    pinned = [each for each in model.dimensions if each.pinned]
    remarks = [
        f"{each.name!a} has no name to pin it by: `onnxscope fix` writes its size, {each.value:d}, into the file."
        for each in pinned
        if each.name in each.uses
    ]
    if len(nameable) < len(forced):
        remarks.append(f"{len(forced) - len(nameable)} of the nodes kept on the CPU need a unique name in the file.")

    options, adapter, number_option = spec.options, binding.adapter, binding.nvidia_number_option
    is_by_name = not binding.plugin_library and (
        number_option or not options.keys().isdisjoint(binding.choosing_options)
    )
    if is_by_name and number_option and isinstance(adapter, str):
        remarks.append(f"Set {number_option} to the number that `onnxscope providers` gives the GPU {adapter!a}.")
    elif is_by_name and number_option and adapter:
        options = {number_option: str(adapter)} | options
    # The user's program wants the provider that was predicted, not the CPU that stood in for it.
    name = provider.execution_provider if binding.stand_in else binding.execution_provider
    return SessionDescription(
        name,
        "" if is_by_name or name == CPU_PROVIDER else binding.device_type or provider.device.upper(),
        adapter.lower() if isinstance(adapter, str) else adapter,
        binding.type_option,
        binding.plugin_library,
        binding.plugin_module,
        binding.preloads_libraries,
        provider.in_catalog and not binding.plugin_library and target.runtime.contents.catalog is not None,
        provider.variables(),
        options,
        spec.config,
        LEVELS[spec.level],
        list(spec.disabled_passes),
        {each.name: each.value for each in pinned if each.name not in each.uses},
        spec.libraries,
        remarks,
    )


def session_code(session: SessionDescription, model: str | None = None) -> str:
    """A module with `create_session(path)` and `load(path)`. Given the `model`'s path, it also defines `session`."""
    return templates(literal=ascii).get_template("session.py.j2").render(session=session, model=model)
