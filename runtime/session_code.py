"""Code that makes, in the user's own program, the session that onnxscope made.

`describe_session` says what the session is, and `session_code` fills a language's template with that. Whatever comes
from a model or a user enters a template through `literal`, so that it stays text. Runs through fixed buffers
are in `worker/bound.py` for Python, and in the templates `bound.*.j2` for the others.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..model.graph import Graph, ModelInfo
from ..resources import templates
from .targets import Target
from .worker.messages import CPU_PROVIDER, LEVELS, BoundIo

_DISABLED_PASSES = "optimization.disable_specified_optimizers"


def _cpp_character(code: int) -> str:
    """An octal escape, unlike a hexadecimal one, does not swallow the digits after it. A '?' could begin a trigraph."""
    return f"\\{code:03o}" if not 32 <= code < 127 else "\\" * (chr(code) in '"\\?') + chr(code)


def _cpp_string(text: str) -> str:
    return '"' + "".join(map(_cpp_character, text.encode(errors="replace"))) + '"'


def _cpp_path(text: str) -> str:
    """In UTF-32, since Windows would read UTF-8 in its code page."""
    codes = map(ord, text.encode(errors="replace").decode())
    return 'U"' + "".join(_cpp_character(code) if code < 256 else f"\\U{code:08x}" for code in codes) + '"'


@dataclass(frozen=True)
class Language:
    title: str
    template: str
    filters: dict[str, Callable[[str], str]]

    @property
    def suffix(self) -> str:
        return Path(self.template).suffixes[0]


LANGUAGES = {
    "python": Language("Python", "session.py.j2", {"literal": ascii}),
    # A JSON string in ASCII is also one of C#.
    "csharp": Language("C#", "session.cs.j2", {"literal": json.dumps}),
    "cpp": Language("C++", "session.cpp.j2", {"literal": _cpp_string, "path": _cpp_path}),
}


@dataclass(frozen=True)
class Copier:
    """A model that gives its input `x` back, with 0x7f for the element type."""

    words: str
    output: str
    model: bytes


# With no node, it suits a provider that compiles too. But its input is wanted on the host, which rules pinning out.
_PASSING_THROUGH = Copier(
    "A model whose input is its output",
    "x",
    bytes.fromhex("080a3a191201635a090a017812040a02087f62090a017812040a02087f42021011"),
)
_COPYING_KERNEL = Copier(
    "The model y = Identity(x)",
    "y",
    bytes.fromhex(
        "080a3a2b0a100a017812017922084964656e746974791201635a090a017812040a02087f62090a017912040a02087f42021010"
    ),
)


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
    options_type: str = ""
    """See `Provider.options_type`."""
    in_catalog: bool = False
    """Windows ML can download the provider."""
    windows_ml: bool = False
    """The code takes the provider from there."""
    variables: dict[str, str] = field(default_factory=dict)
    provider_options: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    level: str = LEVELS["all"]
    disabled_passes: list[str] = field(default_factory=list)
    threads: int = 0
    pins: dict[str, int] = field(default_factory=dict)
    custom_op_libraries: list[str] = field(default_factory=list)
    config_prefix: str = ""
    """See `Binding.config_prefix`."""
    bound_io: BoundIo | None = None
    unread_inputs: list[str] = field(default_factory=list)
    """They stay on the host, but a new value needs no new capture."""
    capture_option: str = ""
    """The provider option, if it is one, that turns graph capture on."""
    remarks: list[str] = field(default_factory=list)
    """What code cannot say. Each is one line of ASCII, for a comment."""

    @property
    def is_cpu(self) -> bool:
        return self.provider == CPU_PROVIDER

    @property
    def needs_library_path(self) -> bool:
        """Outside Python no package says where the provider's library is, so the caller must."""
        return bool(self.plugin_module and self.device_type) and not (self.plugin_library or self.windows_ml)

    @property
    def config_with_passes(self) -> dict[str, str]:
        """Only Python has an argument for the passes to disable."""
        passes = ";".join(filter(None, (self.config.get(_DISABLED_PASSES), *self.disabled_passes)))
        return self.config | {_DISABLED_PASSES: passes} if passes else self.config

    @property
    def copier(self) -> Copier | None:
        """What C# and C++ copy with. None where they bind nothing."""
        return self.bound_io and (_COPYING_KERNEL if self.bound_io.pinned else _PASSING_THROUGH)

    @property
    def shares_options(self) -> bool:
        """The copier reaches the buffers only if it is made from the session's own options, which hold the device."""
        return self.bound_io is not None and self.bound_io.upload == "rebinding"

    @property
    def bound_python(self) -> tuple[str, str]:
        """The imports and the code with which the worker runs through fixed buffers."""
        source = (Path(__file__).with_name("worker") / "bound.py").read_text("ascii")
        imports, _, code = source.split('"""\n\n', 1)[1].partition("\n\n\n")
        return imports, code

    def forms(self) -> list["SessionDescription"]:
        """For plain ONNX Runtime, and for Windows ML where that takes other code."""
        return [replace(self, windows_ml=each) for each in (False, True)[: 1 + self.in_catalog]]


def describe_session(target: Target, model: ModelInfo, graph: Graph) -> SessionDescription:
    """Raises `InputError` for settings that the provider cannot take."""
    provider, binding = target.provider, target.binding()
    names = Counter(node.name for node in graph.nodes)
    forced = [graph.node[node].name for node in target.settings.force_cpu if node in graph.node]
    nameable = [name for name in forced if name and names[name] == 1]
    spec = target.with_settings(replace(target.settings, force_cpu=nameable)).session_spec()
    read = {*graph.consumers, *graph.outputs, *(each for body in graph.bodies for each in body.outputs)}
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
    in_catalog = provider.in_catalog and not (is_by_name or binding.plugin_library)
    return SessionDescription(
        provider=name,
        device_type="" if is_by_name or name == CPU_PROVIDER else binding.device_type or provider.device.upper(),
        adapter=adapter.lower() if isinstance(adapter, str) else adapter,
        type_option=binding.type_option,
        plugin_library=binding.plugin_library,
        plugin_module=binding.plugin_module,
        preloads_libraries=binding.preloads_libraries,
        options_type=provider.options_type if is_by_name else "",
        in_catalog=in_catalog,
        windows_ml=in_catalog and target.runtime.contents.catalog is not None,
        variables=provider.variables(),
        provider_options=options,
        config=spec.config,
        level=LEVELS[spec.level],
        disabled_passes=list(spec.disabled_passes),
        threads=spec.threads,
        pins={each.name: each.value for each in pinned if each.name not in each.uses},
        custom_op_libraries=spec.libraries,
        config_prefix=binding.config_prefix,
        bound_io=spec.bound_io,
        unread_inputs=[graph.tensors[each].name for each in graph.inputs if each not in read],
        capture_option=provider.capture_key if provider.capture_key in options else "",
        remarks=remarks,
    )


def session_code(session: SessionDescription, model: str | None = None, language: str = "python") -> str:
    """Python is a module with `load(path)`, which also defines `session` if the `model`'s path is given.

    C# and C++ are a class `Model` with `Run`, and have that path only in the example at their top.
    """
    chosen = LANGUAGES[language]
    return templates(**chosen.filters).get_template(chosen.template).render(session=session, model=model)
