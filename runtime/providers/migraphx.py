"""AMD's MIGraphX: a build of its own on Linux, and a deprecated download of Windows ML."""

import sys

from .base import Provider


class MiGraphX(Provider):
    id = "migraphx"
    genai_names = ("MIGraphX",)
    title = "AMD MIGraphX"
    execution_provider = "MIGraphXExecutionProvider"
    compiles = True
    preference = 35
    recipe = "migraphx" if sys.platform == "linux" else ""
    in_catalog = True
    catalog_note = "deprecated in favour of AMD GPU"
    gpu_makers = ("AMD",)
    needs = "an AMD GPU, and on Linux ROCm"


PROVIDER = MiGraphX()
