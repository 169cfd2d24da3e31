"""The programs that a build runs, and how their failures are told."""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CONSTRAINTS = ROOT / "constraints.txt"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VERSION: str = PROJECT["project"]["version"]
# The only one that conda-forge has for ARM64. Changing it breaks the runtimes that users have added.
PYTHON = "3.14"

# The same Python as the one that is shipped, since it compiles the shipped code.
_FROM_CONDA = (f"python={PYTHON}", "pip", "resvg", "binutils_impl_win-64")
_FROM_PIP = ("uv", "pillow", "ziglang")


class BuildError(Exception):
    """Its text says what went wrong, for the person who is building."""


class PartsUnavailable(BuildError):
    """A registry does not have something for this architecture, or cannot be reached."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(
    *command: str | Path,
    failure: str,
    kind: type[BuildError] = BuildError,
    cwd: Path | None = None,
    variables: Mapping[str, str] = {},
) -> None:
    """Says nothing unless it fails."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | dict(variables), text=True, errors="replace",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
    if done.returncode:
        last_lines = "\n".join(f"    {line}" for line in done.stdout.strip().splitlines()[-12:])
        raise kind(f"{failure} {Path(command[0]).name} said:\n{last_lines}")


def pins() -> dict[str, str]:
    lines = CONSTRAINTS.read_text(encoding="utf-8").splitlines()
    return dict(line.split("==") for line in lines if "==" in line and not line.startswith("#"))


@dataclass(frozen=True)
class Tools:
    """An environment in the user's cache folder, which is kept between builds."""

    cache: Path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onnxscope-installer")

    @classmethod
    def prepare(cls) -> "Tools":
        if sys.platform != "linux":
            raise BuildError("Build it on Linux, or in WSL: NSIS for Windows cannot make 64-bit installers.")
        for program, advice in (("makensis", "Run `apt-get install nsis`."), ("micromamba", "Put it on your PATH.")):
            if not shutil.which(program):
                raise BuildError(f"It needs {program}. {advice}")
        tools = cls()
        if not tools.are_ready:
            say(f"Fetching the build's tools into {tools.cache}")
            shutil.rmtree(tools.folder, ignore_errors=True)
            failure = "The build's tools could not be fetched."
            tools.conda(tools.folder, *_FROM_CONDA, failure=failure)
            run(tools.python, "-m", "pip", "install", "--no-compile", "-c", CONSTRAINTS, *_FROM_PIP, failure=failure)
            tools._stamp.touch()
        return tools

    @property
    def folder(self) -> Path:
        return self.cache / "tools"

    @property
    def python(self) -> Path:
        return self.program("python")

    @property
    def zig_folder(self) -> Path:
        return self.folder / f"lib/python{PYTHON}/site-packages/ziglang"

    @property
    def are_ready(self) -> bool:
        return self._stamp.exists() and shutil.which("makensis") is not None

    @property
    def _stamp(self) -> Path:
        wanted = [*_FROM_CONDA, *(f"{name}=={pins()[name]}" for name in _FROM_PIP)]
        return self.folder / f"has-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"

    def program(self, name: str) -> Path:
        return self.folder / "bin" / name

    def conda(self, prefix: Path, *arguments: str, failure: str) -> None:
        variables = {"MAMBA_ROOT_PREFIX": str(self.cache / "mamba"), "CONDA_OVERRIDE_WIN": "10"}
        command = ("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "--override-channels")
        run(*command, *arguments, failure=failure, kind=PartsUnavailable, variables=variables)
