"""The third-party notices: everything in the installer that others made, with its licence's text."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .tools import VERSION, BuildError

_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|third.?party.?notices).*(?<!\.py)(?<!\.rtf)", re.IGNORECASE)
_COMMON_LICENCES = Path("/usr/share/common-licenses")
_PUBLIC_DOMAIN = "blessing"  # As SQLite calls it.
_QT_NOTE = """\
Qt and Qt for Python (PySide6 and shiboken6) are used unchanged, under the GNU Lesser General Public License 3.
They are separate libraries in python\\Lib\\site-packages, which you may replace with builds of your own.
Their source code is at https://code.qt.io, and the notices of what Qt itself contains are at
https://doc.qt.io/qt-6/licenses-used-in-qt.html."""


@dataclass(frozen=True)
class Part:
    title: str
    licence: str
    files: list[Path]


NSIS = Part("NSIS, in the installer and the uninstaller", "Zlib", [Path("/usr/share/doc/nsis-common/copyright")])


def conda_parts(prefix: Path, unshipped: Iterable[str]) -> Iterator[Part]:
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        if record["files"] and record["name"] not in unshipped:
            found = Path(record["extracted_package_dir"], "info/licenses").rglob("*")
            files = sorted(each for each in found if each.is_file() and each.suffix.lower() != ".rtf")
            yield Part(f"{record['name']} {record['version']}", record["license"], files)


def wheel_parts(site: Path) -> Iterator[Part]:
    for wheel in sorted(distributions(path=[str(site)]), key=lambda each: each.name.lower()):
        if wheel.name == "onnxscope":
            continue
        named = (each for each in wheel.files or () if _LICENCE_FILE.fullmatch(each.name) or "licenses" in each.parts)
        files, licence = [site / each for each in named], _licence_of(wheel)
        # These wheels name their licence without bringing its text.
        if "LGPL-3.0" in licence:
            files, licence = [_COMMON_LICENCES / "LGPL-3", _COMMON_LICENCES / "GPL-3"], "LGPL-3.0-only"
        elif not files and licence.startswith("Apache"):
            files = [_COMMON_LICENCES / "Apache-2.0"]
        yield Part(f"{wheel.name} {wheel.version}", licence, files)


def _licence_of(wheel: Distribution) -> str:
    fields = wheel.metadata.json
    classifiers = [each.rpartition(" :: ")[2] for each in fields.get("classifier", ()) if each.startswith("License ::")]
    stated = str(fields.get("license_expression") or fields.get("license") or "")
    return stated if 0 < len(stated) < 100 else ", ".join(classifiers) or "see below"


def write_notices(path: Path, parts: list[Part]) -> None:
    if bare := [part.title for part in parts if not part.files and part.licence != _PUBLIC_DOMAIN]:
        raise BuildError(f"No licence text was found for {', '.join(bare)}.")
    sections = [f"onnxscope {VERSION} is installed with this software by others.", _QT_NOTE]
    sections.append("\n".join(f"  {part.title}: {part.licence}" for part in parts))
    first_with: dict[str, str] = {}
    for part in parts:
        sections.append(f"{'=' * 100}\n{part.title}\n{'=' * 100}")
        for text in dict.fromkeys(file.read_text(encoding="utf-8", errors="replace").strip() for file in part.files):
            first = first_with.setdefault(text, part.title)
            sections.append(text if first == part.title else f"One of its texts is the same as that of {first}, above.")
    path.write_text("\n\n".join(sections) + "\n", encoding="utf-8", newline="\r\n")
