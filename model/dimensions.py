"""The free dimensions of a model's inputs: their names, and the sizes that people usually mean by those."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

from .errors import InputError
from .expressions import Expression, parse_expression
from .graph import Graph, Node, Tensor
from .limits import MAX_RANK
from .operators import QUANTIZE_STEPS, RECURRENT_OPS
from .units import listed

_BATCH = re.compile(r"(?i)batch")
CACHE_NAME = re.compile(r"(?i)past|cache|^kv_")
_TOTAL = re.compile(r"(?i)total")
_SEQUENCE = re.compile(r"(?i)^(?!.*encoder).*(seq|token)")
_TOKEN_IDS = re.compile(r"(?i)^(?!.*encoder).*(ids|token)")
_OWN_MASK = re.compile(r"(?i)^(attention_)?mask$")
_AUDIO = re.compile(r"(?i)sample|audio|wav|signal")
_TOKENS, _SAMPLES, _IMAGE_SIDE, _FEATURE_MAP_SIDE, _VOLUME_SIDE, _COLOURS = 128, 16_000, 224, 64, 32, 3
_LONGEST_SOLVED = 10**5
_MOST_FOLLOWED = 100
_RANK_KEEPING = (
    "Add", "Sub", "Mul", "Div", "Cast", "Identity", "Relu", "Clip", "Pad", "Resize", "BatchNormalization",
    *QUANTIZE_STEPS,
)  # fmt: skip

Template = list[int | str]
"""An input's shape with a name for each free size."""


def axis_name(tensor: Tensor, axis: int) -> str:
    return f"{tensor.name}:{axis}"


def sizes_meant_for(graph: Graph, sizes: Mapping[str, int], among: Sequence[Graph]) -> dict[str, int]:
    """A size is for each graph that has its name. One that none has is left in, to be refused."""
    known = {name for name in sizes if any(has_dimension(each, name) for each in among)}
    return {name: size for name, size in sizes.items() if name not in known or has_dimension(graph, name)}


def has_dimension(graph: Graph, name: str) -> bool:
    for tensor in map(graph.tensors.__getitem__, graph.inputs):
        if tensor.shape is None and name.rpartition(":")[0] == tensor.name:
            return True
        free = ((axis, size or "") for axis, size in enumerate(tensor.shape or ()) if not isinstance(size, int))
        if any(name in (axis_name(tensor, axis), size, *re.findall(r"\w+", size)) for axis, size in free):
            return True
    return False


class InputDimensions:
    def __init__(self, graph: Graph, ranks: Mapping[str, int]) -> None:
        """`ranks` is for the inputs that declare none."""
        self._graph = graph
        self.templates: dict[str, Template] = {}
        self._places: dict[str, list[tuple[Tensor, int]]] = {}
        for tensor in (graph.tensors[each] for each in graph.inputs):
            shape = tensor.shape if tensor.shape is not None else [None] * ranks[tensor.id]
            template = [axis_name(tensor, axis) if size is None else size for axis, size in enumerate(shape)]
            self.templates[tensor.id] = template
            for axis, size in enumerate(template):
                if isinstance(size, str):
                    self._places.setdefault(size, []).append((tensor, axis))
        self._aliases = {axis_name(*place): name for name, places in self._places.items() for place in places}
        plain = {name for name in self._places if name.isidentifier()}
        parsed = {name: parse_expression(name, plain) for name in self._places}
        self.expressions: dict[str, Expression] = {name: found for name, found in parsed.items() if found}
        inner = [name for name in self._places if name not in self.expressions and not self._is_batch(name)]
        self._past, self._new, self._totals = self._decoder_lengths(inner)
        # Optimum gives a decoder's mask this name however many new tokens the decoder takes.
        misnamed = f"{self._past} + 1"
        if (
            misnamed in self.expressions
            and self._new
            and (meant := parse_expression(f"{self._past} + {self._new}", plain))
        ):
            self.expressions[misnamed] = meant
        for name, expression in self.expressions.items():
            for term in expression.names:
                self._places.setdefault(term, []).extend(self._places[name])
        self.names = [name for name in self._places if name not in self.expressions]
        self.caches: list[str] = []
        """The lengths of the caches that grow."""

    def set_caches(self, lengths: Mapping[str, str | None]) -> None:
        """Each with the dimension of what a step adds to it. What the graph shows outranks what names suggest."""
        self.caches = list(lengths)
        if lengths:
            self._past = self._past if self._past in lengths else self.caches[0]
            self._new = next((name for name in (*lengths.values(), self._new) if name and name not in lengths), None)
            self._totals = [name for name in self._totals if name not in lengths and name != self._new]

    def growing(self) -> set[str]:
        """The caches' lengths, and those that follow from them."""
        lengths = {*self.caches, *self._totals} if self.caches else set()
        return lengths | {name for name, each in self.expressions.items() if lengths.intersection(each.names)}

    def _decoder_lengths(self, names: list[str]) -> tuple[str | None, str | None, list[str]]:
        """The cache's, the new tokens' and their sums. Where the names do not tell, the inputs that have them do."""

        def of_inputs(pattern: re.Pattern[str]) -> list[str]:
            return [name for name in names if all(pattern.search(tensor.name) for tensor, _ in self._places[name])]

        named = list(filter(CACHE_NAME.search, names))
        caches = named or [name for name in of_inputs(CACHE_NAME) if len(self._places[name][0][0].shape or ()) > 2]
        others = [name for name in names if name not in caches]
        totals = list(filter(_TOTAL.search, others)) or [name for name in of_inputs(_OWN_MASK) if name in others]
        others = [name for name in others if name not in totals]
        tokens = (name for name in others if _TOKEN_IDS.search(self._places[name][0][0].name))
        return next(iter(caches), None), next(filter(_SEQUENCE.search, others), next(tokens, None)), totals

    def uses(self, name: str) -> list[str]:
        return list(dict.fromkeys(axis_name(*place) for place in self._places[name]))

    def inputs_with(self, name: str) -> set[str]:
        return {tensor.id for tensor, _ in self._places[name]}

    def is_known(self, name: str) -> bool:
        return name in self._places or name in self._aliases

    def checked(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """A user's sizes under the dimensions' own names: any free axis may also be called '<input>:<axis>'."""
        found = {}
        for name, size in sizes.items():
            if not self.is_known(name):
                close = difflib.get_close_matches(name, self.names, 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                real = f"Its free dimensions are {listed(self.names, 12)}." if self.names else "Its sizes are fixed."
                raise InputError(f"The model has no dimension called {name}. {real}{hint}")
            if not 0 <= size < 2**63:
                raise InputError(f"{name} cannot be {size}. Give a size from 0 to {2**63 - 1}.")
            found[name if name in self._places else self._aliases[name]] = size
        return found

    def sizes_in(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, int]:
        """The sizes that inputs of these shapes give the dimensions."""
        sizes: dict[str, int] = {}
        for tensor_id, shape in shapes.items():
            for name, size in zip(self.templates.get(tensor_id, ()), shape, strict=False):
                if isinstance(name, str):
                    sizes.setdefault(name, size)
        for name, expression in self.expressions.items():
            missing = [term for term in expression.names if term not in sizes]
            if name in sizes and len(missing) == 1:
                trials = ({**sizes, missing[0]: size} for size in range(min(2 * sizes[name] + 2, _LONGEST_SOLVED)))
                sizes = next((trial for trial in trials if expression.size(trial) == sizes[name]), sizes)
        return sizes

    def with_expressions(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """`sizes`, and those of the expressions that they settle."""
        derived = {name: expression.size(sizes) for name, expression in self.expressions.items()}
        return {name: size for name, size in derived.items() if size is not None} | dict(sizes)

    def completed(self, given: Mapping[str, int]) -> dict[str, int]:
        """A size for every name: the given one, or else the usual one."""
        sizes = {name: self._usual_size(name) for name in self.names if name not in given}
        leading = dict.fromkeys(filter(self._is_batch, self.names))
        batch = next((given[name] for name in leading if name in given), 1)
        sizes |= {name: batch for name in leading if name in self._aliases}
        past, new = self._past, self._new
        if past:
            # A decoder with a cache is run for one new token, as it mostly is in use.
            lengths = [past, *self.caches]
            length = next((given[name] for name in lengths if name in given), _TOKENS - 1)
            sizes |= dict.fromkeys(lengths, length) | ({new: 1} if new else {}) | dict(given)
            for name in self._totals:
                if name in given and given.keys().isdisjoint(lengths):
                    sizes |= dict.fromkeys(lengths, max(0, given[name] - sizes.get(new or "", 1)))
                sizes[name] = sizes[past] + sizes.get(new or "", 1)
        return dict.fromkeys(self.expressions, 1) | self.with_expressions(sizes | dict(given))

    def spatial_group(self, name: str) -> list[str]:
        """The height, width and so on of the image that `name` is a side of."""
        tensor, axis = self._places[name][0]
        sides = [self.templates[tensor.id][each] for each in self._spatial_axes(tensor)]
        is_side = axis in self._spatial_axes(tensor)
        return [side for side in dict.fromkeys(sides) if isinstance(side, str) and is_side] or [name]

    def _spatial_axes(self, tensor: Tensor) -> range:
        template = self.templates[tensor.id]
        if len(template) < 4 or CACHE_NAME.search(tensor.name):
            return range(0)
        channels_last = isinstance(template[-1], int) and not isinstance(template[1], int)
        return range(1, len(template) - 1) if channels_last else range(2, len(template))

    def _is_batch(self, name: str) -> bool:
        tensor, axis = self._places[name][0]
        has_rows = len(self.templates[tensor.id]) > 1 or len(self._places[name]) > 1
        if name in self._aliases:
            return axis == 0 and (has_rows or "len" in name)
        is_leading = axis == 0 and (has_rows or name.lower() in ("b", "bs")) and not _SEQUENCE.search(name)
        return is_leading or bool(_BATCH.search(name))

    def _usual_size(self, name: str) -> int:
        tensor, axis = self._places[name][0]
        template = self.templates[tensor.id]
        if self._is_batch(name):
            return 1
        if axis in (sides := self._spatial_axes(tensor)):
            channels = template[-1 if sides.start == 1 else 1]
            is_features = isinstance(channels, int) and channels > _COLOURS
            return _VOLUME_SIDE if len(sides) > 2 else _FEATURE_MAP_SIDE if is_features else _IMAGE_SIDE
        if sides:
            return _COLOURS
        return _SAMPLES if axis == len(template) - 1 and self._is_waveform(tensor, name) else _TOKENS

    def _is_waveform(self, tensor: Tensor, length: str) -> bool:
        """One or two channels of floats that are named like sound, or go straight into a filter."""
        if "float" not in (tensor.dtype or "") or any(size not in (1, 2) for size in self.templates[tensor.id][1:-1]):
            return False
        readers = _first_readers(self._graph, tensor, (*_RANK_KEEPING, "Reshape", "Unsqueeze"))
        return bool(_AUDIO.search(f"{length} {tensor.name}")) or any(
            node.op_type in ("Conv", "STFT") for node in readers
        )


def likely_rank(graph: Graph, tensor: Tensor, named: Sequence[str]) -> int:
    """For an input that declares none: what its first telling reader needs, and enough for the axes in `named`."""
    axes = (re.fullmatch(rf"{re.escape(tensor.name)}:(\d\d?)", name) for name in named)
    least = min(MAX_RANK, max((int(axis[1]) + 1 for axis in axes if axis), default=0))
    for node in _first_readers(graph, tensor, _RANK_KEEPING):
        weight = graph.tensors.get(node.inputs[1]) if len(node.inputs) > 1 else None
        kernel, order = node.attributes.get("kernel_shape"), node.attributes.get("perm")
        if isinstance(kernel, list):
            return max(least, min(MAX_RANK, len(kernel) + 2))
        if isinstance(order, list):
            return max(least, len(order))
        if "Conv" in node.op_type and weight and weight.shape:
            return max(least, len(weight.shape))
        if node.op_type in RECURRENT_OPS:
            return max(least, 3)
    return least or 2


def _first_readers(graph: Graph, tensor: Tensor, through: Sequence[str]) -> Iterator[Node]:
    """The nodes that read `tensor`, directly or through operators of these types, nearest first."""
    reached = [tensor.id]
    for tensor_id in reached:
        for node in graph.consumers.get(tensor_id, ()):
            yield node
            if node.op_type in through and len(reached) < _MOST_FOLLOWED:
                reached += [name for name in node.outputs if name not in reached]
