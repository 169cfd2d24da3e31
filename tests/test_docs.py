"""The docs keep up with the code: their links lead somewhere, their paths exist, and they list the whole CLI."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from onnxscope.app.main import build_cli

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
COMMANDS_PAGE = ROOT / "docs" / "commands.md"

BUILT = (".venv", "build", "dist")
FOLDERS = "|".join(re.escape(each.name) for each in ROOT.iterdir() if each.is_dir() and each.name not in BUILT)
PATH = re.compile(rf"(?<![\w./-])(?:(?:{FOLDERS})/[\w./*-]*|\w+/[\w./-]*\.py\b)")
PLACEHOLDER = re.compile(r"\b(?:NAME|ID)\b.*")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def tokens(page):
    return [token for block in blocks(page) for token in (block, *(block.children or ()))]


def links(page):
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in tokens(page)]
    return [urlsplit(unquote(target)) for target in targets if target and not urlsplit(target).scheme]


def linked_file(page, link):
    return (page.parent / link.path).resolve() if link.path else page


def anchors(page):
    """As GitHub makes them from headings."""
    titles = [blocks(page)[at + 1].content for at, block in enumerate(blocks(page)) if block.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def code(page):
    return "\n".join(token.content for token in tokens(page) if token.type in ("code_inline", "fence"))


def commands(command, name=""):
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}".strip())


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def flags(command):
    """`-v` is no command's own parameter; the end of the help names it."""
    names = [name for each in command.params for name in (*each.opts, *each.secondary_opts)]
    return flags_in(" ".join([*names, command.epilog or ""]))


@pytest.fixture(scope="module")
def cli():
    return dict(commands(typer.main.get_command(build_cli())))


@every_page
def test_links_and_anchors_resolve(page):
    def resolves(link):
        file = linked_file(page, link)
        return file.exists() and (not link.fragment or link.fragment in anchors(file))

    assert [link.geturl() for link in links(page) if not resolves(link)] == []


@every_page
def test_repository_paths_exist(page):
    """Of a path such as `runtime/providers/NAME.py`, the part before the placeholder must exist."""
    paths = {PLACEHOLDER.sub("*", path).rstrip("./") for path in PATH.findall(code(page))}

    assert [path for path in sorted(paths) if not any(ROOT.glob(path))] == []


def test_readme_links_to_every_page():
    readme = ROOT / "README.md"

    assert set(ROOT.glob("docs/*.md")) - {linked_file(readme, link) for link in links(readme)} == set()


def test_every_command_is_documented(cli):
    listed = code(COMMANDS_PAGE)

    assert {"inspect", "providers add"} <= cli.keys()
    assert [name for name in cli if not re.search(rf"^(onnxscope )?{name}\b", listed, re.MULTILINE)] == []


def test_the_documented_flags_are_exactly_those_of_the_cli(cli):
    real = {"-h", "--help"}.union(*map(flags, cli.values()))

    assert flags_in(code(COMMANDS_PAGE)) == real
