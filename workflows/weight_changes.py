"""Telling weights apart that differ only in their values. A report holds none, so the files are read."""

from pathlib import Path

from ..model.reader import read_model
from ..model.weights import weight_digests


def digest_weights(earlier: Path, later: Path) -> tuple[dict[str, bytes], dict[str, bytes]]:
    return weight_digests(read_model(earlier)), weight_digests(read_model(later))
