"""Rules about where code lives that import-linter cannot state."""

import ast
import re
from pathlib import Path

import pytest
from onnxscope.runtime.providers import known_providers
from onnxscope.runtime.worker import messages

ROOT = Path(__file__).parent.parent
SOURCES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for package in ROOT.glob("*/__init__.py")
    for path in package.parent.rglob("*.py")
}
PROVIDER_HOMES = ("runtime/providers/", "compiler/vendors/")
# These only list names: of packages, of drivers' variables, and of the operators in ONNX Runtime's own domains.
NOT_ABOUT_BEHAVIOUR = ("runtime/recipes.py", "runtime/worker/builds.py", "runtime/default_provider.py", "model/")


def words_in_code(tree):
    """Identifiers, and strings of one word. Sentences and docstrings may name a provider."""
    for node in ast.walk(tree):
        for name in ("id", "attr", "name", "arg", "value"):
            word = getattr(node, name, None)
            if isinstance(word, str) and word and not re.search(r"\s", word):
                yield word


def provider_names_in(tree):
    providers = [each for each in known_providers().values() if each.id != "cpu"]
    names = {name.lower() for each in providers for name in (each.id, each.vendor) if name}
    names |= {each.execution_provider.lower().removesuffix("executionprovider") for each in providers}
    parts = "|".join(map(re.escape, names))
    pattern = re.compile(rf"(?<![a-zA-Z])(?i:{parts})(?![a-z])")
    return sorted({word for word in words_in_code(tree) if pattern.search(word)})


@pytest.mark.parametrize(
    "code",
    ["x = provider.id == 'qnn'", "_WEBGPU_BATCH = 16", "op.startswith('DmlFused')", "{'CUDAExecutionProvider': 1}"],
)
def test_the_search_for_provider_names_finds_them(code):
    assert provider_names_in(ast.parse(code))


def test_what_is_known_of_a_provider_stays_with_it():
    elsewhere = (path for path in SOURCES if not path.startswith((*PROVIDER_HOMES, *NOT_ABOUT_BEHAVIOUR)))
    assert {path: found for path in elsewhere if (found := provider_names_in(SOURCES[path]))} == {}


def test_only_the_runtime_names_a_task_or_touches_a_workers_folder():
    tasks = {
        name for name, kind in vars(messages).items() if isinstance(kind, type) and issubclass(kind, messages.Task)
    }
    offences = [
        f"{path}:{node.lineno}"
        for path, tree in SOURCES.items()
        if not path.startswith("runtime/")
        for node in ast.walk(tree)
        if (isinstance(node, ast.Attribute) and node.attr in ("transport", "new_name"))
        or (
            isinstance(node, ast.ImportFrom)
            and any(each.name == "messages" for each in node.names)
            and "worker" in node.module
        )
        or (
            isinstance(node, ast.ImportFrom)
            and "messages" in (node.module or "")
            and tasks & {x.name for x in node.names}
        )
    ]
    assert len(tasks) > 10
    assert offences == []


def test_every_package_says_what_it_is_for():
    assert [
        path for path, tree in SOURCES.items() if path.endswith("__init__.py") and not ast.get_docstring(tree)
    ] == []


def test_only_the_worker_loads_onnxruntime_genai():
    """It is loaded by name, which import-linter does not see."""
    loading = re.compile(r"(import|from|import_module\(.) ?onnxruntime_genai")
    found = [path for path, tree in SOURCES.items() if loading.search(ast.unparse(tree))]
    assert found and all(path.startswith("runtime/worker/") for path in found), found
