"""The stages of a folder that a request is about. Each is given its sizes, inputs and settings here."""

from dataclasses import replace
from pathlib import Path

from ..model.dimensions import sizes_meant_for
from ..model.errors import InputError
from ..model.folders.reader import open_folder
from ..model.folders.results import StageName, folder_of, sizes_of_part
from ..model.folders.steps import lengths_for, step_for
from ..model.reader import Model, read_model
from ..profiler.generation.engine import Generated
from ..runtime.providers import Provider
from ..runtime.results import SessionSettings
from .folders.settings import beneath, configured_settings, genai_threads
from .folders.traps import Traps
from .prompts import supplied_prompt, usual_prompt
from .request import Request
from .runs import Workload, workload_for


class Stages:
    """A folder as a request sees it. The request's inputs are for the first stage that it asks for."""

    def __init__(self, request: Request, path: Path) -> None:
        self._request = request
        self.opened = open_folder(path, request.trust_config)
        if request.steps and self.opened.info.kind != "diffusion":
            raise InputError(
                f"--steps is for a diffusion pipeline, and {path.name} is none. Did you mean --new-tokens?"
            )
        self.asked = self.opened.choose(request.part, request.phase)
        self.main = self.opened.main_stage(self.asked)
        self.given_prompt = supplied_prompt(self.opened, self.asked[0], self.request_for(self.asked[0]))
        prompt_tokens = len(self.given_prompt) or request.prompt_tokens
        self.lengths = lengths_for(self.opened, prompt_tokens, request.new_tokens, request.max_length)
        if (info := self.opened.info).generates_text:
            info.prompt_tokens, info.new_tokens = self.lengths.prompt, self.lengths.new
        self.expected: Generated | None = None
        """What the CPU generates, once a provider has been held to that."""
        self._workloads: dict[StageName, Workload] = {}

    def request_for(self, stage: StageName) -> Request:
        request, models = self._request, self.opened.models

        def own(sizes: dict[str, int]) -> dict[str, int]:
            sizes = sizes_of_part(sizes, stage[0], models)
            return sizes_meant_for(models[stage[0]].graph, sizes, [each.graph for each in models.values()])

        inputs = request.inputs if stage == self.asked[0] else []
        return replace(
            request,
            part=stage[0],
            phase=stage[1],
            dims=own(request.dims),
            run_dims=own(request.run_dims),
            inputs=inputs,
        )

    def settings_for(self, part: str, provider: Provider, asked: SessionSettings) -> SessionSettings:
        """In a genai folder, what the config sets for the part lies beneath what was asked for."""
        if self.opened.info.kind != "genai" or not (found := self.opened.info.part(part)):
            return asked
        return beneath(asked, configured_settings(self.opened.layout.config, found, provider))

    def usual_threads(self, provider: Provider) -> int:
        return genai_threads(provider) if self.opened.info.kind == "genai" else 0

    def traps_of(self, part: str) -> Traps:
        found = self.opened.info.part(part)
        assert found is not None
        return Traps(self.opened.info, self.opened.layout.config, found, bool(self._request.max_length))

    def prompt(self) -> list[int]:
        """The tokens that generating starts from. They belong in no report."""
        return self.given_prompt or usual_prompt(self.opened, self.lengths, self.workload)

    def model(self, stage: StageName) -> Model:
        """As it was read, with what the folder says of its inputs."""
        step = step_for(self.opened, stage, self.lengths, lambda earlier: self.workload(earlier).model)
        return replace(self.opened.models[stage[0]], step=step)

    def workload(self, stage: StageName) -> Workload:
        if stage not in self._workloads:
            self._workloads[stage] = workload_for(self.model(stage), self.request_for(stage))
        return self._workloads[stage]


def stages_of(request: Request) -> Stages | None:
    """None for a single file."""
    return Stages(request, path) if (path := request.folder()) else None


def read_asked(request: Request, path: Path | None = None) -> Model:
    """The model at `path`, or the request's own. Of a folder, it is the main one of the stages that are asked for."""
    path = Path(path or request.model)
    if not (folder := folder_of(path)):
        return read_model(path)
    stages = Stages(request, folder)
    return stages.model(stages.main)
