"""Replace an operator by the definition that ONNX gives of it. Exact.

Refuses definitions that need control flow, or that overflow where a real kernel does not.
"""

import onnx_ir as ir

from ..editing.builder import Builder
from ..editing.calls import schema_at
from ..editing.draft import Draft
from ..editing.function_bodies import expand, has_body
from ..rewrite import BROKEN, UNSUPPORTED, NodeRewrite


class FunctionBody(NodeRewrite):
    name = "function-body"
    cures = UNSUPPORTED | BROKEN
    order = 28
    summary = "Replace {ops} by ONNX's own definition"

    def matches(self, node: ir.Node, draft: Draft) -> bool:
        schema = schema_at(node.op_type, draft.opset)
        return node.domain == "" and schema is not None and has_body(schema)

    def replace(self, node: ir.Node, build: Builder) -> list[ir.Value]:
        return expand(build.old, build)
