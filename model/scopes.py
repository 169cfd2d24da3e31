"""The module that a node belongs to, from whatever its exporter left behind."""

import re
from functools import lru_cache

from onnx import NodeProto

from .protos import text

_QUOTED = re.compile(r"""['"]([^'"]*)['"]""")
_DOTTED = re.compile(r"[A-Za-z_][\w-]*(\.[\w-]+)+")
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"
# A dot separates modules, unless an index follows it: `layers.0` is one module.
_MODULE_DOT = re.compile(r"\.(?!\d+(?:\.|$))")


def module_of(node: NodeProto, name: str) -> str:
    if node.metadata_props and (module := _from_metadata(node)):
        return module
    if "/" in name:
        # TensorFlow Lite joins the names of fused nodes with ';'.
        return _tidied(name.partition(";")[0].rpartition("/")[0])
    if "." in name and _DOTTED.fullmatch(name):
        return "/".join(_MODULE_DOT.split(name)[:-1])
    return ""


@lru_cache(maxsize=1024)
def _tidied(scope: str) -> str:
    return "/".join(filter(None, scope.split("/")))


def _from_metadata(node: NodeProto) -> str:
    """PyTorch's dynamo exporter lists each enclosing module by its full dotted name, then the node itself."""
    metadata = {entry.key: entry.value for entry in node.metadata_props}
    if scopes := metadata.get("pkg.torch.onnx.name_scopes"):
        names = _QUOTED.findall(text(scopes))
    else:
        names = [part.partition(":")[0] for part in text(metadata.get("namespace", "")).split("/")]
    parts, outer = [], ""
    for name in (name for name in names[:-1] if name not in ("", _NO_MODULE)):
        parts += _MODULE_DOT.split(name.removeprefix(f"{outer}."))
        outer = name
    return "/".join(parts)
