"""Regenerate resources/rules/directml.json from the DirectML build of ONNX Runtime that this Python has.

    python scripts/update_dml_rules.py [OUTPUT]          (on Windows, or with the rig's winpy)

Operators, versions and types come from the kernel registry. What a kernel needs in order to join a fused graph is not
exposed, so it is read from the provider's table of registrations inside the wheel's binary.
"""

import importlib.metadata
import json
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DEFAULT_OUTPUT = Path(__file__).parent.parent / "resources" / "rules" / "directml.json"

# One registration: name, version, domain, then (after 112 bytes) the flag against fusion, four positions of constant
# CPU inputs and their count, an optional input count, and the support query.
ROW = struct.Struct("<Qi4xQ88xI4IiI?3xQ8x")
KNOWN_OPERATOR = b"ConvTransposeWithDynamicPads"

# Kernels that are registered outside that table never fuse. These are the inputs that they read on the CPU.
OTHER_CPU_INPUTS = {
    "DFT": [1, 2], "STFT": [1, 3], "If": [0], "SequenceAt": [1], "SequenceErase": [1], "SequenceInsert": [2],
}  # fmt: skip


class Image:
    """A Windows DLL, addressed as it would be in memory."""

    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        (header,) = struct.unpack_from("<I", self.data, 60)
        count, optional_size = struct.unpack_from("<H12xH", self.data, header + 6)
        (base,) = struct.unpack_from("<Q", self.data, header + 48)
        table = header + 24 + optional_size
        sections = (struct.unpack_from("<12x3I", self.data, table + 40 * index) for index in range(count))
        self.sections = [(base + address, size, offset) for address, size, offset in sections]

    def address_of(self, offset: int) -> int:
        return next(address + offset - start for address, size, start in self.sections if 0 <= offset - start < size)

    def text_at(self, pointer: int) -> str | None:
        for address, size, start in self.sections:
            if 0 <= pointer - address < size:
                offset = start + pointer - address
                return self.data[offset : offset + 80].partition(b"\0")[0].decode("ascii", "replace")
        return None

    def find_all(self, wanted: bytes) -> Iterator[int]:
        offset = -1
        while (offset := self.data.find(wanted, offset + 1)) >= 0:
            yield offset


def read_registrations(image: Image, kernels: set[tuple[str, str, int]]) -> dict[tuple[str, str, int], dict[str, Any]]:
    """Walk both ways from one known row for as long as rows name kernels of the registry."""
    found = {}
    names = (image.address_of(offset) for offset in image.find_all(KNOWN_OPERATOR + b"\0"))
    for start in (row for name in names for row in image.find_all(struct.pack("<Q", name))):
        for step in (ROW.size, -ROW.size):
            for offset in range(start, len(image.data) if step > 0 else 0, step):
                name, version, domain, unfusable, *inputs, count, arity, has_arity, query = ROW.unpack_from(
                    image.data, offset
                )
                key = (image.text_at(domain), image.text_at(name), version)
                if key not in kernels:
                    break
                if unfusable > 1 or not 0 <= count <= len(inputs):
                    sys.exit("The table's layout has changed in this build: update ROW.")
                found[key] = {
                    "fuses": not unfusable,
                    "cpu_inputs": inputs[:count],
                    "fusion_arity": arity if has_arity else None,
                    "has_query": bool(query),
                }
    if len(found) < 0.9 * len(kernels):
        sys.exit(f"Only {len(found)} of {len(kernels)} kernels were found in the binary: update ROW.")
    return found


def main(output: Path) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.capi import _pybind_state, onnxruntime_pybind11_state

    onnxruntime.disable_telemetry_events()
    kernels = [each for each in _pybind_state.get_all_opkernel_def() if each.provider == "DmlExecutionProvider"]
    if not kernels:
        sys.exit("This Python's ONNX Runtime has no DirectML.")
    keyed = {(each.domain, each.op_name, each.version_range[0]): each for each in kernels}
    registrations = read_registrations(Image(Path(onnxruntime_pybind11_state.__file__)), set(keyed))
    rows = []
    for key, kernel in sorted(keyed.items()):
        domain, op_type, version = key
        facts = registrations.get(key, {"fuses": False, "cpu_inputs": OTHER_CPU_INPUTS.get(op_type, [])})
        types = {label: " ".join(sorted(map(_short, names))) for label, names in kernel.type_constraints.items()}
        row = {"domain": domain, "op_type": op_type, "version": version, **facts, "types": dict(sorted(types.items()))}
        rows.append(json.dumps({name: value for name, value in row.items() if value}))
    package = importlib.metadata.packages_distributions()["onnxruntime"][0].replace("_", "-")
    source = json.dumps(f"{package} {onnxruntime.__version__}")
    output.write_text(f'{{"source": {source}, "kernels": [\n' + ",\n".join(rows) + "\n]}\n", "ascii", newline="\n")
    print(f"{len(rows)} kernels from {source}, {len(registrations)} with rules for fusion")


def _short(type_name: str) -> str:
    return type_name[len("tensor(") : -1] if type_name.startswith("tensor(") else type_name


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_OUTPUT)
