"""The coloured graph as a vector picture."""

import re
from html import escape

from ...diagram.drawing import Drawing, Rect, Stroke, Text, draw_graph
from ...diagram.palette import LIGHT, Palette
from ...model.graph import Graph
from ..bugs import fault_marks
from ..document import Report, Run
from ..stages import leading_stage
from . import printable_lines

SUFFIX, TITLE, ORDER = ".svg", "Graph as SVG", 60

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_DASHES = {"solid": "", "dashed": ' stroke-dasharray="5 3"', "dotted": ' stroke-dasharray="1.5 2.5"'}
_LEGEND_ROW, _LEGEND_MARGIN = 20.0, 16.0


def xml_text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", printable_lines(text)))


def picture(report: Report, run: Run | None, palette: Palette = LIGHT) -> Drawing:
    """The graph with a caption and its legend under it."""
    nodes, crossings = (run.nodes, run.crossings) if run else ((), ())
    drawing = draw_graph(report.graph, nodes, crossings, palette, marks=fault_marks(report, run))
    caption = f"{report.model.name} on {run.title} ({run.evidence or 'not started'})" if run else report.model.name
    top = drawing.height + _LEGEND_ROW
    drawing.shapes.append(Text(_LEGEND_MARGIN, top, caption, 12, palette.text, True, "start"))
    for swatch, words in drawing.legend:
        top += _LEGEND_ROW
        drawing.shapes.append(Rect(_LEGEND_MARGIN, top - 11, 26, 13, 3, swatch))
        drawing.shapes.append(Text(_LEGEND_MARGIN + 34, top, words, 11, palette.text, False, "start"))
    drawing.height = top + _LEGEND_MARGIN
    drawing.width = max(drawing.width, 2 * _LEGEND_MARGIN + 7.5 * len(caption))
    return drawing


def graph_svg(report: Report, run: Run | None, palette: Palette = LIGHT) -> str:
    """As a web page embeds it; a file of its own also needs the namespace."""
    drawing = picture(report, run, palette)
    hatches = {each.swatch.hatch for each in drawing.shapes if isinstance(each, Rect) and each.swatch.hatch}
    patterns = "".join(
        f'<pattern id="hatch{colour[1:]}" width="7" height="7" patternUnits="userSpaceOnUse" '
        f'patternTransform="rotate(45)"><rect width="2.5" height="7" fill="{colour}"/></pattern>'
        for colour in sorted(hatches)
    )
    size = f'width="{drawing.width:.0f}" height="{drawing.height:.0f}"'
    return "\n".join(
        [
            f'<svg {size} viewBox="0 0 {drawing.width:.0f} {drawing.height:.0f}" '
            'font-family="Segoe UI, Inter, Helvetica, Arial, sans-serif" role="img">',
            f'<defs>{patterns}</defs><rect {size} fill="{palette.canvas}"/>',
            *(_element(shape, report.graph) for shape in drawing.shapes),
            "</svg>",
        ]
    )


def _element(shape: Rect | Text | Stroke, graph: Graph) -> str:
    if isinstance(shape, Text):
        weight = ' font-weight="600"' if shape.bold else ""
        return (
            f'<text x="{shape.x:.1f}" y="{shape.y:.1f}" font-size="{shape.size:g}" fill="{shape.colour}" '
            f'text-anchor="{shape.anchor}" pointer-events="none"{weight}>{xml_text(shape.text)}</text>'
        )
    if isinstance(shape, Stroke):
        outline = f'fill="none" stroke="{shape.colour}" stroke-width="{shape.width:g}"'
        return f"""<path d="{shape.path}" {f'fill="{shape.colour}"' if shape.filled else outline}/>"""
    corner = f'x="{shape.x:.1f}" y="{shape.y:.1f}"'
    box = f'{corner} width="{shape.width:.1f}" height="{shape.height:.1f}" rx="{shape.radius:g}"'
    tip = f"<title>{xml_text(graph.label(shape.nodes[0]))}</title>" if len(shape.nodes) == 1 else ""
    swatch, hatch = shape.swatch, shape.swatch.hatch
    stripes = f'<rect {box} fill="url(#hatch{hatch[1:]})" pointer-events="none"/>' if hatch else ""
    outline = f' stroke="{swatch.outline}" stroke-width="{swatch.width:g}"{_DASHES[swatch.line]}'
    return f'<rect {box} fill="{swatch.fill or "none"}"{outline if swatch.outline else ""}>{tip}</rect>{stripes}'


def render(report: Report) -> str:
    report = leading_stage(report)
    return graph_svg(report, report.main_run).replace("<svg ", '<svg xmlns="http://www.w3.org/2000/svg" ', 1)
