"""Graphs as pictures. SVG is drawn here; other formats go through Graphviz."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass, field
from html import escape
from typing import Any

from croton import ops
from croton.compile import Graph
from croton.graph import Apply, Constant, SharedVariable, Variable
from croton.printing.text import as_graph, only_broadcasts

_COLOURS = {
    "input": "#cfe8cf",
    "shared": "#cfe0f5",
    "constant": "#eeeeee",
    "node": "#ffffff",
    "result": "#fbe3b8",
}
_MOST_BOXES_IN_NOTEBOOK = 150
_BOX_HEIGHT, _ROW_HEIGHT, _GAP, _LETTER_WIDTH = 26, 58, 14, 7.3


@dataclass(eq=False)
class _Box:
    label: str
    kind: str
    sources: list[_Box] = field(default_factory=list)
    row: int = 0
    centre: float = 0

    @property
    def width(self) -> float:
        return len(self.label) * _LETTER_WIDTH + 16

    @property
    def top(self) -> float:
        return _GAP + self.row * _ROW_HEIGHT


def pydotprint(
    fct: Any,
    outfile: Any = None,
    format: str | None = None,
    return_image: bool = False,
    **style: Any,
) -> Any:
    """Draw a variable, a list of them or a function, to `outfile` or as the bytes returned.

    The format defaults to the file's suffix. "svg" and "dot" need nothing; others need Graphviz.
    """
    suffix = os.path.splitext(outfile or "")[1][1:]
    format = format or suffix or "svg"
    boxes = _boxes(as_graph(fct))
    image = _svg(boxes).encode() if format == "svg" else _rendered(_dot(boxes), format)
    if return_image:
        return image
    path = f"{outfile or 'graph'}" + ("" if suffix else f".{format}")
    with open(path, "wb") as file:
        file.write(image)
    return path


def notebook_picture(variable: Variable) -> str | None:
    """An expression as SVG, or None if it is a leaf or too large to take in."""
    boxes = _boxes(as_graph(variable))
    return _svg(boxes) if 1 < len(boxes) <= _MOST_BOXES_IN_NOTEBOOK else None


def _boxes(graph: Graph) -> list[_Box]:
    """A box for each leaf, node and update, after its sources. Sizes and bounds are left out."""
    boxes: list[_Box] = []
    box_of: dict[Variable, _Box] = {}

    def source(v: Variable) -> _Box:
        if v not in box_of:
            kind = "constant" if isinstance(v, Constant) else "input"
            box_of[v] = _Box(str(v), "shared" if isinstance(v, SharedVariable) else kind)
            boxes.append(box_of[v])
        return box_of[v]

    shown = set(graph.roots)
    nodes = graph.toposort()
    for node in reversed(nodes):
        if not shown.isdisjoint(node.outputs):
            shown.update(_shown_inputs(node))
    for node in (node for node in nodes if not shown.isdisjoint(node.outputs)):
        sources = [source(v) for v in _shown_inputs(node)]
        name, is_result = node.outputs[0].name, any(v in graph.outputs for v in node.outputs)
        if only_broadcasts(node) and not name and not is_result:
            box_of[node.outputs[0]] = sources[0]
            continue
        label = f"{name} = {node.op}" if name else str(node.op)
        boxes.append(_Box(label, "result" if is_result else "node", sources))
        box_of.update(dict.fromkeys(node.outputs, boxes[-1]))
    for output in graph.outputs:
        source(output)
    for target, value in graph.updates:
        sources = [source(value)]
        boxes.append(_Box(f"update {target}", "shared", sources))
    return boxes


def _shown_inputs(node: Apply) -> list[Variable]:
    return node.inputs[:1] if isinstance(node.op, ops.SHAPED_BY_SIZES) else node.inputs


def _arrange(boxes: list[_Box]) -> None:
    """Put each box just above its first reader, and as near its readers' middle as fits."""
    readers = defaultdict(list)
    for box in boxes:
        box.row = 1 + max((source.row for source in box.sources), default=-1)
        for source in box.sources:
            readers[source].append(box)
    rows: dict[int, list[_Box]] = defaultdict(list)
    for box in reversed(boxes):
        box.row = min((reader.row - 1 for reader in readers[box]), default=box.row)
        rows[box.row].insert(0, box)
    for row in sorted(rows, reverse=True):
        wish = {b: sum(r.centre for r in readers[b]) / max(len(readers[b]), 1) for b in rows[row]}
        edge = -float("inf")
        for box in sorted(rows[row], key=wish.__getitem__):
            box.centre = max(wish[box], edge + _GAP + box.width / 2)
            edge = box.centre + box.width / 2
        drift = sum(box.centre - wish[box] for box in rows[row]) / len(rows[row])
        for box in rows[row]:
            box.centre -= drift


def _svg(boxes: list[_Box]) -> str:
    _arrange(boxes)
    left = min(box.centre - box.width / 2 for box in boxes) - _GAP
    sides = [box.centre + box.width / 2 for box in boxes]
    bulges = [max(s.centre, b.centre) + 0.75 * _bow(s, b) for b in boxes for s in b.sources]
    width = max(sides + bulges) + _GAP - left
    height = max(box.top for box in boxes) + _BOX_HEIGHT + _GAP
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="{left:.0f} 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">',
        *(_svg_edge(source, box) for box in boxes for source in box.sources),
        *map(_svg_box, boxes),
        "</svg>",
    ]
    return "\n".join(parts)


def _bow(source: _Box, reader: _Box) -> int:
    """An edge that skips rows bows out, so as not to hide behind the boxes between."""
    return min(60 * (reader.row - source.row - 1), 150)


def _svg_edge(source: _Box, reader: _Box) -> str:
    start, end = source.top + _BOX_HEIGHT, reader.top
    x1, x2, middle = source.centre, reader.centre, (start + end) / 2
    bow = _bow(source, reader)
    return (
        f'<path d="M{x1:.0f},{start} C{x1 + bow:.0f},{middle} {x2 + bow:.0f},{middle} '
        f'{x2:.0f},{end}" fill="none" stroke="#888"/>'
    )


def _svg_box(box: _Box) -> str:
    label = escape(box.label)
    return (
        f'<rect x="{box.centre - box.width / 2:.0f}" y="{box.top}" width="{box.width:.0f}" '
        f'height="{_BOX_HEIGHT}" rx="6" fill="{_COLOURS[box.kind]}" stroke="#555"/>'
        f'<text x="{box.centre:.0f}" y="{box.top + 17}" text-anchor="middle">{label}</text>'
    )


def _dot(boxes: list[_Box]) -> str:
    number = {box: position for position, box in enumerate(boxes)}
    lines = ['digraph { node [shape=box, style="rounded,filled"];']
    for box in boxes:
        label = box.label.replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f'  {number[box]} [label="{label}", fillcolor="{_COLOURS[box.kind]}"];')
        lines += [f"  {number[source]} -> {number[box]};" for source in box.sources]
    return "\n".join([*lines, "}\n"])


def _rendered(dot: str, format: str) -> bytes:
    if format == "dot":
        return dot.encode()
    import subprocess  # Slow to import, and rarely needed.

    try:
        drawn = subprocess.run(
            ["dot", f"-T{format}"], input=dot.encode(), stdout=subprocess.PIPE, check=True
        )
    except FileNotFoundError:
        raise RuntimeError(f"drawing {format} needs Graphviz's dot; svg needs nothing") from None
    return drawn.stdout
