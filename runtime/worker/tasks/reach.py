"""Whether this runtime can see some files."""

from __future__ import annotations

import os
from typing import Any

from ..sessions import Host


def run(host: Host, paths: list[str]) -> dict[str, Any]:
    return {"all": all(map(os.path.exists, paths))}
