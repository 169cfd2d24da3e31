"""Build the Windows installers, dist/onnxscope-VERSION-x64.exe and -arm64.exe. See docs/installing.md.

It runs on Linux, and needs micromamba and NSIS (`apt-get install nsis`). It fetches everything else.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from windows_installer.package import COMPRESSIONS, build_installer
from windows_installer.payload import ARCHITECTURES, Architecture, gather
from windows_installer.tools import ROOT, VERSION, BuildError, PartsUnavailable, Tools, say


def build(architecture: Architecture, tools: Tools, compression: str, folder: Path) -> Path:
    installer = folder / f"onnxscope-{VERSION}-{architecture.name}.exe"
    with tempfile.TemporaryDirectory(prefix="build-installer-") as work:
        gather(Path(work, "payload"), architecture, tools)
        build_installer(Path(work, "payload"), architecture, tools, installer, compression)
    return installer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=ARCHITECTURES, help="build only this one, and fail if it cannot be built")
    parser.add_argument("--compression", choices=COMPRESSIONS, default="best", help="by default best, which is slow")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", metavar="FOLDER", help="by default dist")
    parser.add_argument("--tools-only", action="store_true", help="only fetch the build's tools, which tests need")
    options = parser.parse_args()

    tools = Tools.prepare()
    names = [] if options.tools_only else [options.arch] if options.arch else list(ARCHITECTURES)
    for name in names:
        try:
            installer = build(ARCHITECTURES[name], tools, options.compression, options.output.absolute())
        except PartsUnavailable as error:
            if name == names[0]:
                raise
            say(f"No {name} installer was built. {error}")
        else:
            print(f"Wrote {installer} ({installer.stat().st_size / 1e6:.0f} MB). It is not signed.", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BuildError, OSError) as error:
        sys.exit(f"The installer was not built. {error}")
    except KeyboardInterrupt:
        sys.exit(130)
