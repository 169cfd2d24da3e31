"""Starting a Python through the other machine's shell. Only that Python's command ever passes through it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ...model.errors import InputError
from ..runtimes import Shell
from .search import INSTALL_KEY

READY = b"1480673205"
"""What the bootstrap prints, after whatever the shell's start-up files have."""
# It has no quotation mark, nor anything else that a shell reads inside quotes.
_BOOTSTRAP = (
    f"import sys;sys.path[:]=filter(None,sys.path);i=sys.stdin.buffer;print({READY.decode()},flush=True);"
    "exec(i.read(int(i.readline())))"
)
WHICH_SHELL = "echo onnxscope a%OS% b$env:OS"
_INSTALLED = r"Programs\onnxscope\python\python.exe"


@dataclass(frozen=True)
class Start:
    command: str
    """For the user's login shell."""
    script: bytes = b""
    """For that command's input."""


def shell_from(answer: str) -> Shell:
    """`answer` is what `WHICH_SHELL` printed."""
    return "cmd" if "aWindows_NT" in answer else "powershell" if "bWindows_NT" in answer else "sh"


def start_of(shell: Shell, python: Sequence[str]) -> Start:
    return _start(shell, " ".join(_quoted(shell, word) for word in python))


def usual_starts(shell: Shell) -> list[Start]:
    """Our installed copy, then any Python at all, which can look for a better one."""
    if shell == "sh":
        places = '"$HOME/.local/share/uv/tools/onnxscope/bin/python" /opt/homebrew/bin/python3 python3 python'
        return [_start(shell, '"$(for p in ' + places + '; do command -v "$p" && break; done)"')]
    if shell == "cmd":
        query = f"for /f \"tokens=2,*\" %a in ('reg query HKCU\\{INSTALL_KEY} /v InstallDir') do"
        registered = f'{query} @if "%a"=="REG_SZ" "%b\\python\\python.exe"'
        # `for` reads what reg prints in the console's code page, which may lack letters of the folder's name.
        ours = [registered, f'"%LOCALAPPDATA%\\{_INSTALLED}"', f"chcp 65001 >nul & {registered}"]
    else:
        folder = f"(Get-ItemProperty HKCU:\\{INSTALL_KEY} -ErrorAction Stop).InstallDir"
        ours = [f"(Join-Path {folder} 'python\\python.exe')", f"(Join-Path $env:LOCALAPPDATA '{_INSTALLED}')"]
    return [_start(shell, each) for each in (*ours, "python", "py -3")]


def readings_of(shell: Shell, command: str) -> list[tuple[str, ...]]:
    """What the user may mean: a command line or, if it begins like one, the path of a Python or an environment."""
    command = command.strip()
    is_path = re.match(r"[/~]|[A-Za-z]:[\\/]", command) and '"' not in command
    readings: list[tuple[str, ...]] = [(command,)] if is_path else []
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if shell != "sh":
        lexer.escape = ""
    try:
        readings.append(tuple(lexer))
    except ValueError as error:
        if not is_path:
            raise InputError(f"Cannot read the command {command}: {str(error).lower()}.") from error
    if not all(readings):
        raise InputError("The command that starts Python is empty.")
    if is_path:
        inside = ("/bin/python",) if shell == "sh" else (r"\Scripts\python.exe", r"\python.exe")
        readings += [(command.rstrip("/\\") + each,) for each in inside]
    return list(dict.fromkeys(readings))


def _start(shell: Shell, python: str) -> Start:
    if shell == "sh":  # A login shell may be fish or csh, which quote differently. They can all start sh.
        return Start("sh", f"exec {python} -c '{_BOOTSTRAP}'\n".encode(errors="replace"))
    return Start(f'{python} -c "{_BOOTSTRAP}"' if shell == "cmd" else f"& {python} -c '{_BOOTSTRAP}'")


def _quoted(shell: Shell, word: str) -> str:
    is_at_home = word.startswith(("~/", "~\\"))
    if shell == "sh":
        return '"$HOME"' + shlex.quote(word[1:]) if is_at_home else shlex.quote(word)
    # cmd expands %NAME% inside any quotes, and Windows PowerShell passes a quotation mark on unescaped.
    if found := re.search(r'["%\x00-\x1f]' if shell == "cmd" else r'["\x00-\x1f]', word):
        raise InputError(
            f"Windows' shell cannot be given the character {found[0]!r} safely. Write the Python's path out in full."
        )
    if shell == "cmd":
        word = "%USERPROFILE%" + word[1:] if is_at_home else word
        return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'
    # PowerShell takes typographic quotation marks for plain ones.
    text = "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word[1:] if is_at_home else word) + "'"
    return f"($HOME + {text})" if is_at_home else text
