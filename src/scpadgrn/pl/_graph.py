"""Draw networks on a shared layout. A panel's data units are points, so that text and shapes can be kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerLine2D
from matplotlib.lines import Line2D

from . import _style as style
from ._arrows import arrows
from ._labels import draw_labels, text_widths
from ._layout import RING, layout
from ._select import edge_count

# In points.
HEADER = 30  # above each panel
LEGEND_WIDTH = 125
GENE_WIDTH = 37  # the side of the square that a gene, its heads and its name need
ROOM = 100  # the genes of a figure that is legible on a page


@dataclass(frozen=True)
class Panel:
    """The edges of one panel. Genes are positions."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    colour: np.ndarray
    """Edges × RGBA."""
    confirmed: np.ndarray
    shown: np.ndarray
    """The edges to draw. All count towards the degree."""

    def degree(self, n_genes: int) -> np.ndarray:
        return np.bincount(np.concatenate([self.source, self.target]), minlength=n_genes)


class Scene:
    """Panels of edges on one layout, with one scale for the nodes.

    `marked` genes stand out, and `pinned` ones are named even in a panel where they have no edge.
    """

    def __init__(self, names: np.ndarray, panels: Sequence[Panel], marked: np.ndarray, pinned: np.ndarray) -> None:
        ends = np.hstack([[panel.source[panel.shown], panel.target[panel.shown]] for panel in panels])
        self.genes = np.union1d(ends, np.flatnonzero(pinned))
        self.panels, self.names = panels, names[self.genes]
        self.marked, self.pinned = marked[self.genes], pinned[self.genes]
        self.degree = np.array([panel.degree(len(names))[self.genes] for panel in panels])
        weight = np.concatenate([panel.weight[panel.shown] for panel in panels])
        self.xy = layout(len(self.genes), np.searchsorted(self.genes, ends), weight)
        self.widths = text_widths(self.names)
        self.ring = len(self.genes) <= RING
        self.font = 8.5 if self.ring else 7.0
        self.largest = 0.0
        """The radius of the best-connected gene, which `draw` fits to the panel."""

    def canvas(self, n_panels: int, ncols: int, legend_rows: int = 8) -> tuple[Figure, list[Axes]]:
        """A figure with panels large enough for the genes, and room for the legend on the right."""
        count, typical = len(self.genes), np.median(self.widths) if len(self.genes) else 0
        side = 110 + 6 * count if self.ring else min(GENE_WIDTH * np.sqrt(count), 900) * max(1, typical / 4.5) ** 0.5
        across, up = max(side, 165) + 2 * self._margins()
        up = max(up, 17 * legend_rows)
        nrows, ncols = style.grid_shape(n_panels, ncols)
        width, height = ncols * across + LEGEND_WIDTH, nrows * (up + HEADER)
        figure = plt.figure(figsize=(width / 72, height / 72), layout="none")
        corners = [(i % ncols * across, height - (i // ncols + 1) * (up + HEADER)) for i in range(n_panels)]
        return figure, [figure.add_axes((x / width, y / height, across / width, up / height)) for x, y in corners]

    def draw(self, ax: Axes, index: int, title: str, *, legend_inside: bool = False) -> None:
        """Draw one panel, and say what it leaves out."""
        panel = self.panels[index]
        width, height = style.size_in_points(ax)
        strip = min(LEGEND_WIDTH, width / 2) if legend_inside else 0
        limit = np.array([width - strip, height]) / 2
        ax.set(xlim=(-limit[0], limit[0] + strip), ylim=(-limit[1], limit[1]), aspect="equal")
        ax.set_axis_off()
        reach = np.maximum(limit - self._margins(), limit / 2).min()
        xy = self.xy * reach
        spacing = reach * np.sqrt(np.pi / max(len(xy), 12))
        self.largest = float(np.clip(0.23 * spacing, 2, 9))

        source, target = (np.searchsorted(self.genes, end[panel.shown]) for end in (panel.source, panel.target))
        active = self.pinned | np.isin(np.arange(len(xy)), [source, target])
        radius = np.where(active, self._radius(self.degree[index]), 1.0)
        edges = arrows(xy, radius, source, target, panel.weight[panel.shown] > 0, np.clip(0.16 * spacing, 3, 6))
        colour, thickness = panel.colour[panel.shown], 1.0 if self.ring else 0.7
        glow = edges.curves[panel.confirmed[panel.shown]]
        ax.add_collection(
            LineCollection(list(glow), colors=style.CONFIRMED, lw=thickness + 3.8, zorder=1, gid="confirmed")
        )
        widths = thickness + 0.8 * panel.confirmed[panel.shown]  # a thin blue line on yellow would look green
        ax.add_collection(LineCollection(list(edges.curves), colors=colour, lw=widths, zorder=2, gid="edges"))
        ax.add_collection(PolyCollection(list(edges.heads), fc=colour, ec="white", lw=0.2, zorder=4, gid="heads"))
        fill = np.where(self.marked & active, style.ACCENT, style.NEUTRAL)
        shapes = {"offsets": xy, "offset_transform": ax.transData, "fc": fill, "ec": "#444444", "lw": 0.5 * active}
        ax.add_collection(EllipseCollection(2 * radius, 2 * radius, 0, units="xy", zorder=3, gid="genes", **shapes))

        named = np.lexsort([-self.degree[index], ~self.marked, ~active])[: active.sum()]
        sizes = self.font * np.column_stack([self.widths, np.ones(len(xy))])
        ink = np.where(self.marked, style.ACCENT, "black")
        unnamed = draw_labels(ax, self.names[named], sizes[named], ink[named], xy[named], radius[named], edges, limit)
        note = edge_count(panel.shown.sum(), len(panel.shown)) + (
            f", {unnamed} of {len(named)} genes unnamed" if unnamed else ""
        )
        middle = limit[0] / width
        ax.set_title(style.plain(title), fontsize=style.LARGE, x=middle, pad=14)
        ax.text(middle, 1, note, transform=ax.transAxes, ha="center", va="bottom", size=style.SMALL, color=style.MUTED)

    def legend(self, parent: Figure | Axes, edges: list[Artist], marked: str) -> None:
        """Explain `edges` and the nodes, in the room on the right of a figure or of its only panel."""
        handles = list(edges)
        if any(panel.confirmed.any() for panel in self.panels):
            handles.append(Line2D([], [], color=style.CONFIRMED, lw=4, label="In the reference"))
        if self.marked.any():
            handles += [_node(4, style.ACCENT, marked), _node(4, style.NEUTRAL, "Other genes")][: 2 - self.marked.all()]
        top = self.degree.max(initial=0)
        for degree in np.unique(np.ceil([top / 10, top / 2, top]).astype(int)) if top else ():
            handles.append(_node(float(self._radius(degree)), "white", f"Degree {degree:,}"))
        heads = {edge: HandlerLine2D(marker_pad=0.1, numpoints=2) for edge in edges}
        legend = parent.legend(handles=handles, handler_map=heads, loc="center right", labelspacing=1, **style.LEGEND)
        plt.setp(legend.get_lines()[: len(edges)], markevery=[1])

    def _radius(self, degree: np.ndarray) -> np.ndarray:
        """A node's area grows in step with its degree."""
        return self.largest * np.sqrt(0.08 + 0.92 * degree / self.degree.max(initial=1))

    def _margins(self) -> np.ndarray:
        """Beside and above the outermost nodes, for their names."""
        return np.array([16 + min(self.widths.max(initial=0), 12) * self.font, 28] if self.ring else [26, 16])


def room(ax: Axes | None) -> int:
    """How many genes stay legible."""
    if ax is None:
        return ROOM
    width, height = style.size_in_points(ax)
    return int(np.clip((width - LEGEND_WIDTH) * height / GENE_WIDTH**2, 20, ROOM))


def sign_keys(activation: str, repression: str) -> list[Artist]:
    """Legend entries for the two heads, in these colours."""
    return [
        Line2D([], [], color=colour, lw=1, marker=marker, ms=size, mew=1.4, label=label)
        for colour, marker, size, label in [(activation, ">", 4, "Activation"), (repression, "|", 7, "Repression")]
    ]


def _node(radius: float, colour: str, label: str) -> Line2D:
    return Line2D([], [], ls="", marker="o", ms=2 * radius, mfc=colour, mec="#444444", mew=0.5, label=label)
