"""Making candidates, and finding out whether one is better than another over a list of targets."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import onnx

from ...compiler.rewrites.editing.checks import require
from ...compiler.rewrites.editing.draft import Draft
from ...compiler.rewrites.interface import interface_changes
from ...compiler.rewrites.results import FixStep, SideEffect
from ...compiler.rewrites.rewrite import AppliedRewrite
from ...compiler.rewrites.rules.pin_dimensions import PinDimensions
from ...compiler.rewrites.session_cures import SessionCure
from ...model.graph import Graph, Node
from ...model.reader import Model, read_proto
from ...model.shapes import with_dimensions
from ...profiler.timing.latency import measure_latencies
from ...report.sections.fix import effects_of, harm_of
from ...runtime.results import labelled
from ...runtime.targets import Target
from ..accuracy import check_accuracy
from ..analysis import Analysis
from ..folders.limits import option_obstacle, require_same_to_the_app
from ..placing import place_all
from ..runs import LiveRun, Workload
from .candidates import Candidate, Health, TargetRun
from .fidelity import Fidelity
from .proposals import refusing_on_surprises
from .weighing import NO_CHEAPER, is_worse, may_gain, why_no_gain, why_not_worth_it

_SECONDS_PER_COMPARISON = 2.0
_MOST_EMULATED_RUN_S = 5.0
_MOST_PROBED_RUN_S = 1.0
_MOST_EMULATED_PROBING_S = 30.0


def input_shapes(model: Model, for_run: bool = False) -> dict[str, list[int | None]]:
    """By input name, the sizes that the partitioner sees, or else those of the run."""
    tensors = [model.graph.tensors[each] for each in model.graph.inputs]
    shapes = {each.name: each.run_shape if for_run else each.shape for each in tensors if each.container == "tensor"}
    return {
        name: [size if isinstance(size, int) else None for size in shape]
        for name, shape in shapes.items()
        if shape is not None
    }


def emulated_seconds(subject: TargetRun) -> float:
    """An estimate for one run; 0 where there is no emulator whose speed is known."""
    run, speed = subject.run, subject.target.provider.emulated_flops_per_s
    if not (speed and run.evidence == "emulated" and subject.live.can_run):
        return 0.0
    return sum(partition.flops for partition in run.partitions if partition.device == run.device) / speed


def _same_nodes(ids: Sequence[str], before: Graph, after: Graph) -> list[str]:
    """Ids change with every edit of the model, and the names of results stay."""

    def identity(graph: Graph, node: Node) -> tuple[str, ...]:
        return node.op_type, *(graph.tensors[each].name for each in node.outputs if each)

    wanted = {identity(before, before.node[each]) for each in ids if each in before.node}
    return [node.id for node in after.nodes if identity(after, node) in wanted] if wanted else []


def _target_for(model: Model, parent: TargetRun) -> Target:
    settings = parent.target.settings
    forced = _same_nodes(settings.force_cpu, parent.model.graph, model.graph)
    return parent.target.with_settings(replace(settings, force_cpu=forced))


class Judge:
    def __init__(self, analysis: Analysis, runs: Sequence[LiveRun], frozen: list[str]) -> None:
        """`runs` are the original's, placed: one for each target, and then the same at a decoder's other phase."""
        self.target_count = sum(each.workload is analysis.workload for each in runs)
        self.analysis = analysis
        self.original = Candidate(analysis.workload, [TargetRun(each) for each in runs])
        self.fidelity = Fidelity(analysis, self.original, frozen)
        self.unchecked: dict[tuple[str, str], str] = {}
        """What would have taken too long: a sentence for each target and kind of check."""
        self._measured: set[tuple[TargetRun, TargetRun]] = set()

    def derive(self, parent: Candidate, step_id: str, proto: onnx.ModelProto, change: AppliedRewrite) -> Candidate:
        self.analysis.observer.progress(f"Trying: {change.text.replace('`', '')}")
        model = read_proto(proto, self.analysis.model)
        workloads = self._workloads(model, parent.model.step.shares_cache)
        step = FixStep(step_id, change.text, not change.caveat, change.caveat)
        step.interface_changes = interface_changes(parent.model.graph, workloads[0].model.graph)
        if self.analysis.folder:
            require_same_to_the_app(parent.model, workloads[0].model, step_id == PinDimensions.name)
        return Candidate(workloads[0], self._placed(parent, workloads), parent, step, proto, change.drifts)

    def sharing_cache(self, parent: Candidate, step: FixStep) -> Candidate:
        """The same model, for an app that binds past and present to one buffer."""
        workloads = self._workloads(read_proto(parent.proto, parent.model) if parent.proto else None, shares_cache=True)
        return Candidate(workloads[0], self._placed(parent, workloads), parent, step, parent.proto)

    def _workloads(self, model: Model | None, shares_cache: bool) -> list[Workload]:
        """One for each phase, of a model that was just read or else of the original."""
        found = []
        for phase in (each.live.workload for each in self.original.runs[:: self.target_count]):
            read = model or phase.model.as_read or phase.model
            read = replace(read, step=replace(phase.model.step, shares_cache=shares_cache))
            feeds = self.fidelity.feeds(read, phase)
            found.append(Workload(with_dimensions(read, {}, supplied=feeds), feeds))
        return found

    def _placed(self, parent: Candidate, workloads: list[Workload]) -> list[TargetRun]:
        pairs = ((old, workloads[index // self.target_count]) for index, old in enumerate(parent.runs))
        runs = [
            old if self._is_left_out(old) else self._following(old, _target_for(workload.model, old), workload)
            for old, workload in pairs
        ]
        place_all([each.live for each in runs if each not in parent.runs])
        return runs

    def _following(self, old: TargetRun, target: Target, workload: Workload) -> TargetRun:
        live = self.analysis.side_run(target, workload)
        live.result.part, live.result.phase = old.run.part, old.run.phase
        return TargetRun(live, old)

    def _is_left_out(self, subject: TargetRun) -> bool:
        """A target that is silent on the original would make all the others wait at every step."""
        if self.target_count == 1 or not (subject.is_silent and subject in self.original.runs):
            return False
        text = f"{subject.label} gave no answer on the original, so no change was tried on it."
        self.unchecked[subject.run.provider, "silent"] = text
        return True

    def configure(self, parent: Candidate, index: int, cure: SessionCure, places: bool = True) -> Candidate:
        """A setting is for the target at `index`, at every phase. Placing costs a load, which a timing can spare."""
        if not all(parent.model.graph.node[node].name for node in cure.nodes):
            return self._configure_with_names(parent, index, cure)
        runs, old = list(parent.runs), parent.runs[index]
        target = old.target.with_settings(cure.applied_to(old.target.settings))
        require(target.settings != old.target.settings, "it is set already")
        if folder := self.analysis.folder:
            require(not (cure.nodes and folder.opened.info.kind == "genai"), "a config does not keep nodes on the CPU")
            for option in cure.options.items():
                require(not (why := option_obstacle(folder.opened.info, old.model, target.provider, *option)), why)
        self.analysis.observer.progress(f"Trying: {cure.text.replace('`', '')}")
        step = FixStep(cure.id, self._for_one(cure.text, old), changes_model=False)
        for at in range(index % self.target_count, len(runs), self.target_count):
            runs[at] = self._following(runs[at], target, runs[at].live.workload)
            if places:
                runs[at].live.place()
        return Candidate(parent.workload, runs, parent, step, parent.proto)

    def _for_one(self, text: str, subject: TargetRun) -> str:
        return f"{text} for {labelled(subject.run.title, subject.run.provider)}" if self.target_count > 1 else text

    def _configure_with_names(self, parent: Candidate, index: int, cure: SessionCure) -> Candidate:
        """The user's own program can point only to nodes that have names in the file."""
        with refusing_on_surprises():
            draft = Draft(parent.model)
            for node_id in cure.nodes:
                (node,) = draft.nodes([node_id])
                node.name = node.name or f"{node.op_type}_{node_id.removeprefix('n')}"
            proto = draft.finish()
        text = f"{self._for_one(cure.text, parent.runs[index])}, under a name that the file now has"
        named = self.derive(parent, cure.id, proto, AppliedRewrite(text))
        nodes = _same_nodes(cure.nodes, parent.model.graph, named.model.graph)
        require(nodes, "the node cannot be given a name")
        configured = self.configure(named, index, replace(cure, nodes=tuple(nodes)))
        for at in range(index % self.target_count, len(parent.runs), self.target_count):
            configured.runs[at].parent = parent.runs[at]
        return replace(named, runs=configured.runs)

    def run(self, subject: TargetRun, diagnose: bool = False) -> None:
        """Run it on its provider, where that is possible, to learn whether it fails or is wrong.

        A diagnosis takes many more sessions. It finds the node at fault, and faults too small to tell from rounding.
        """
        if subject.was_run and (subject.was_diagnosed or not diagnose):
            return
        seconds, title, provider = emulated_seconds(subject), subject.run.title, subject.run.provider
        # Only a run can show that a fault which came with running is cured.
        earlier = subject.ancestors()
        is_on_trial = any(each.is_wrong or (each.run.error and each.run.error.stage == "run") for each in earlier)
        if seconds > _MOST_EMULATED_RUN_S and not is_on_trial:
            self.unchecked[provider, "run"] = (
                f"Whether {title} runs the model and gives the right outputs was not checked, since its emulator "
                f"would take about {seconds:,.0f} s for each run. `onnxscope check` does that."
            )
            return
        if diagnose and seconds > _MOST_PROBED_RUN_S:
            self.run(subject)
            if not subject.is_wrong:
                self.unchecked[provider, "probe"] = (
                    f"Single kernels were not checked on {title}, since its emulator is slow; a fault as small as "
                    "rounding would not show. `onnxscope check` does that."
                )
                return
        limit = _MOST_EMULATED_PROBING_S if subject.run.evidence == "emulated" else math.inf
        started = time.monotonic()
        check_accuracy(self.analysis, subject.live, diagnose=diagnose, seconds=limit)
        subject.was_run, subject.was_diagnosed = True, diagnose
        is_settled = subject.run.accuracy and subject.run.accuracy.fault not in (None, "unknown")
        if diagnose and not is_settled and time.monotonic() - started > limit:
            self.unchecked[provider, "probe"] = (
                f"Checking single kernels on {title} was stopped after {limit:.0f} s, since its emulator is slow. "
                "`onnxscope check` goes on for longer."
            )

    def measure(self, before: TargetRun, after: TargetRun) -> None:
        """Run both, and on hardware time them in turns, so that a busy or warming machine treats them alike."""
        for subject in (before, after):
            self.run(subject)
        timed = [
            each for each in dict.fromkeys((before, after)) if each.run.evidence == "hardware" and not each.run.error
        ]
        if not timed or (before, after) in self._measured:
            return
        self._measured.add((before, after))
        self.analysis.observer.progress(f"Timing on {after.run.title}")
        rivals = [(each.live.session, each.live.workload.feeds) for each in timed]
        with timed[-1].live.step():
            latencies = measure_latencies(rivals, _SECONDS_PER_COMPARISON)
            for subject, latency in zip(timed, latencies, strict=True):
                subject.latency = latency

    def shortcoming(self, candidate: Candidate, base: Candidate, index: int) -> str:
        """Why `candidate` is no improvement on `base`; empty if it is one. The cheap tests come first.

        If it helps no target, the reason is that of the one at `index`, for whose sake it was tried.
        """
        changes = candidate.changes_from(base)
        hopeful = [(old, new) for old, new in changes if may_gain(old, new, old is base.runs[index])]
        if hopeful and (objection := self.fidelity.objection(candidate)):
            return objection
        for old, new in hopeful:
            self._examine(old, new)
        reasons = {new: why_no_gain(old, new) for old, new in changes if new.run.error or (old, new) in hopeful}
        if all(reasons.values()):
            return reasons.get(candidate.runs[index], NO_CHEAPER)
        for old, new in changes:
            self._examine(old, new)
            is_right = self.fidelity.is_right_in_other_branches
            if is_right(new) is False and is_right(old):
                return f"{new.run.title} is then wrong in the other branch of an If"
        return why_not_worth_it(changes)

    def _examine(self, old: TargetRun, new: TargetRun) -> None:
        self.run(new)
        if old.is_wrong and not new.is_wrong:
            self.run(new, diagnose=True)
        if old.run.evidence == "hardware" and new.health == old.health != Health.FAILS:
            self.measure(old, new)

    def steps(self, candidate: Candidate, since: Candidate | None = None) -> list[FixStep]:
        # A loss that a later step makes up for is no harm. That of a single target is in the step's effect.
        overall = side_effects(since or self.original, candidate) if candidate.runs[1:] else []
        steps, hurt = [], {each.after.provider for each in overall if each.is_worse}
        for each in candidate.lineage(since):
            assert each.step is not None and each.parent is not None
            effects = side_effects(each.parent, each)
            harm = harm_of([effect for effect in effects if effect.after.provider in hurt])
            steps.append(replace(each.step, effect=effects_of(effects), error=each.error, harm=harm))
        return steps


def side_effect(old: TargetRun, new: TargetRun) -> SideEffect:
    return SideEffect(old.standing(), new.standing(), is_worse(old, new), new.target.settings)


def side_effects(before: Candidate, after: Candidate) -> list[SideEffect]:
    return [side_effect(old, new) for old, new in zip(before.runs, after.runs, strict=True)]
