"""Taking what is private out of a text: folders, the user's name, and numbers that may be values."""

import getpass
import logging
import os
import re
import socket
from collections.abc import Callable, Container, Iterable, Mapping
from pathlib import Path, PureWindowsPath

from ..model.privacy import HIDDEN, is_round
from ..runtime.runtimes import list_runtimes

# A folder's name may hold spaces and apostrophes, but a quotation mark or the end of a phrase ends a path.
_FOLDER = r"""(?:[^…\\/:*?"'`<>|\r\n]|(?<=\w)'(?=\w))+(?<! )"""
_WINDOWS_FOLDERS = rf"(?<![A-Za-z0-9])(?:[A-Za-z]:|\\\\+[\w.$?-]+(?:\\+[A-Za-z]:)?)(?:[\\/]+{_FOLDER}(?=[\\/]))*[\\/]+"
# Exporters name nodes like paths, so on Unix a path must begin at a root that files live under, or end like a file.
_UNIX_ROOTS = ("home", "Users", "root", "tmp", "var", "private", "usr", "opt", "mnt", "media", "Volumes", "srv", "run")
_FILE = r"[^/\n]*?\.(?:so|dylib|dll|onnx|ort|np[yz]|pb|json|bin|data|txt|log|csv|py|cc|cpp|h|png|jpe?g)(?![\w-])"
_STARTS = r"(?<![\w./…-])"

_UNITS = "[kMGTP]?(?:B|FLOP|OPS)|[µm]?s|bits|nodes?|times|more|copies|values (?:is|are)"
_NUMBER = re.compile(
    r"(?P<kept>\b\w+\.(?:cc|cpp|cu|h|hpp|py)(?::|\(|\", line )\d+|\[ONNXRuntimeError\] : \d+"
    r"|\b(?:0x)?(?:800[07]|887[A6]|C000)[0-9A-F]{4}\b|\b[nt]\d+\b|\b(?!\w*\d{4})[^\W\d]\w*)"
    r"|(?P<quoted>`[^`\n]*`|(?<!\w)'[^'\n]*')"
    r"|\{[\d,]+\}"
    rf"|(?P<figure>\d[\d,.]{{0,20}}(?:%| ?(?:{_UNITS})\b)|65,504|2,147,483,648|\d{{1,3}}(?:,\d{{3}})+(?= [a-z]))"
    r"|\d+(?:\.\d+)?(?:e[+-]?\d+)?"
)
_SSH_HOST = re.compile(r"`ssh [^`\s]+`")
_BEFORE_RUNTIME = r"(?:(?<=@)|(?<=machine ')|(?<=runtime ')|(?<=runtimes clear )|(?<=runtimes remove ))"
_DIGITS = re.compile(r"\d+(?:\.\d+)?(?:e[+-]?\d+)?")


def machine_aliases(runtimes: Iterable[str]) -> dict[str, str]:
    """For these runtimes and for all on other machines, since a runtime is often named after its host."""
    names = dict.fromkeys([*runtimes, *(each.name for each in list_runtimes() if each.machine)])
    return {name: f"machine{number}" for number, name in enumerate(names, 1)}


def _host_names() -> list[str]:
    """Those that cannot be words of a report. A host may well be called gpu."""
    machines = [each.machine for each in list_runtimes() if each.machine]
    names = (part for each in machines for part in (each.facts.name, *re.split(r"^ssh://|@|:\d+$", each.host)))
    return [name for name in names if not name.isalpha()]


def text_scrubber(paths: Iterable[str] = (), machines: Mapping[str, str] = {}) -> Callable[[str], str]:
    """Takes the folders out of `paths` and any absolute path, and the names of users and machines out of a text."""
    paths = {each for each in paths if re.search(r"[\\/]", each)}
    files = [Path(os.path.abspath(each)) for each in paths]
    own = {Path.home(), Path.cwd(), Path(__file__).parent, *(each.parent for each in files)}
    roots = {*_UNIX_ROOTS, *(folder.parts[1] for folder in own if len(folder.parts) > 1)}
    starts = [*(f"{folder}/" for folder in own if len(folder.parts) > 1), *(f"/{root}/" for root in roots)]
    unix = rf"{_STARTS}(?:{_any_of(starts)}(?:{_FOLDER}/+)*|/(?:{_FOLDER}/){{1,40}}(?={_FILE}))"
    folders = re.compile(f"{_WINDOWS_FOLDERS}|{unix}")
    # A pattern cannot tell where a relative path begins, or a folder's name ends.
    short = {form: _shortened(each) for each in paths for form in (each, each.replace("\\", "\\\\"), ascii(each)[1:-1])}
    short |= {str(each.parent): "…/" for each in files if len(each.parts) > 2}
    whole, folder = (_any_of(each for each in short if (short[each] == "…/") is kind) for kind in (False, True))
    known = re.compile(rf"{_STARTS}(?:{whole}(?![\w\\/])|{folder}(?!\w|(?:{_FOLDER})?[\\/]))")

    names = [socket.gethostname(), *_host_names()]
    try:
        names.append(getpass.getuser())
    except (OSError, KeyError, ImportError) as error:
        logging.getLogger(__name__).warning("The user's name is not known, so it cannot be taken out: %r", error)
    # Accounts such as these name nobody, and are also ordinary words of a report.
    names = [name for name in names if len(name) > 2 and name.lower() not in ("root", "user", "localhost")]
    homes = _any_of(str(folder) for folder in own if len(folder.parts) > 2)
    people = re.compile(rf"{homes}|(?<![A-Za-z0-9]){_any_of(names)}(?![A-Za-z0-9])", re.IGNORECASE)

    runtimes = re.compile(rf"{_BEFORE_RUNTIME}{_any_of(machines)}(?![\w-])", re.I)

    def scrub(text: str) -> str:
        if "`ssh " in text:
            text = _SSH_HOST.sub("`ssh HOST`", text)
        if machines:
            text = runtimes.sub(lambda found: machines[found[0].lower()], text)
        if "/" in text or "\\" in text:
            text = folders.sub("…/", known.sub(lambda found: short[found[0]], text))
        return people.sub("private", text)

    return scrub


def _any_of(texts: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"


def _shortened(path: str) -> str:
    written = PureWindowsPath(path)  # It takes both kinds of separator.
    is_file = os.path.isfile(path) or (re.fullmatch(r"\.\w{1,8}", written.suffix) and not os.path.isdir(path))
    return f"…/{written.name}" if is_file else "…/"


def without_numbers(text: str, public: Container[str] = (), keep_rough: bool = False) -> str:
    """Error codes and places in source code stay, and so do quoted names and shapes like `{1,3}` that are `public`.

    With `keep_rough`, so do round numbers, `public` sizes, and figures with a unit.
    """

    def number(found: re.Match[str]) -> str:
        return found[0] if keep_rough and (found[0] in public or is_round(float(found[0]))) else HIDDEN

    def piece(found: re.Match[str]) -> str:
        whole = found[0]
        if found["quoted"]:
            inside = whole[1:-1]
            return whole if inside in public and not inside.isdigit() else whole[0] + hidden(inside) + whole[-1]
        is_kept = found["kept"] or (keep_rough and found["figure"]) or (whole[0] == "{" and whole in public)
        return whole if is_kept else _DIGITS.sub(number, whole)

    def hidden(part: str) -> str:
        return _NUMBER.sub(piece, part)

    return hidden(text)
