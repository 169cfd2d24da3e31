"""What to tell the user about a cheaper assignment."""

from ...model.graph import Graph
from ...model.units import counted, format_ms
from ..passes.results import PartitionQuality
from ..passes.wording import measurement_text, operators, quality_basis
from ..results import Finding

ISLAND = "costly-island"


def island_findings(graph: Graph, quality: PartitionQuality, device: str) -> list[Finding]:
    islands = quality.islands
    if not islands:
        return []
    nodes = [node for island in islands for node in island.nodes]
    copies, gain = sum(each.copies_ms for each in islands), sum(each.compute_saved_ms for each in islands)
    text = (
        f"{counted(len(islands), 'island')} on the {device.upper()} "
        f"({operators((graph.node[node].op_type for node in nodes), 4)}) "
        f"{'costs' if len(islands) == 1 else 'cost'} {format_ms(copies)} in copies, and "
        f"{'saves' if len(islands) == 1 else 'save'} {format_ms(gain) if gain > 0 else 'no time'} in compute. "
        f"{quality_basis(quality)}"
    )
    advice = "Fix the fallbacks around them, or keep these nodes on the CPU too."
    if not quality.can_apply:
        advice = "Fix the fallbacks around them: this provider cannot be told to leave nodes on the CPU."
    text = f"{text} {measurement_text(quality)}".rstrip()
    return [Finding("partitions-islands", ISLAND, text, advice, "note", nodes, copies - gain)]
