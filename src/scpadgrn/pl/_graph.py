"""Draw networks on a shared layout. A panel's data units are points, so that text and shapes can be kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerLine2D
from matplotlib.lines import Line2D

from . import _style as style
from ._arrows import Arrows, arrows
from ._labels import draw_labels, text_widths
from ._layout import RING, layout
from ._select import edge_count
from ._shading import Shading

# In points.
HEADER = 30  # above each panel
LEGEND_WIDTH = 125
GENE_WIDTH = 37  # the side of the square that a gene, its heads and its name need
LEGEND_ROW = 15
DASHES = (0, (2.6, 1.4))
RING_WIDTH = 1.3  # around a marked gene
ROOM = 100  # the genes of a figure that is legible on a page


@dataclass(frozen=True)
class Panel:
    """The edges of one panel. Genes are positions."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    score: np.ndarray
    unsure: np.ndarray
    """Whether the direction is unsure."""
    colour: np.ndarray
    """Edges × RGBA."""
    confirmed: np.ndarray
    shown: np.ndarray
    """The edges to draw. All count towards the degree."""
    tags: np.ndarray | None = None
    """A short text to write on each edge."""

    def degree(self, n_genes: int) -> np.ndarray:
        return np.bincount(np.concatenate([self.source, self.target]), minlength=n_genes)


class Scene:
    """Panels of edges on one layout, with one scale for the nodes and one for the edges.

    `marked` genes stand out, and `pinned` ones are named even in a panel where they have no edge.
    """

    def __init__(
        self,
        names: np.ndarray,
        panels: Sequence[Panel],
        marked: np.ndarray,
        pinned: np.ndarray,
        shading: Shading | None = None,
    ) -> None:
        ends = np.hstack([[panel.source[panel.shown], panel.target[panel.shown]] for panel in panels])
        self.genes = np.union1d(ends, np.flatnonzero(pinned))
        self.panels, self.names, self.shading = panels, names[self.genes], shading
        self.marked, self.pinned = marked[self.genes], pinned[self.genes]
        self.degree = np.array([panel.degree(len(names))[self.genes] for panel in panels])
        weight = np.concatenate([panel.weight[panel.shown] for panel in panels])
        self.scores = np.concatenate([panel.score[panel.shown] for panel in panels])
        self.xy = layout(len(self.genes), np.searchsorted(self.genes, ends), weight)
        self.widths = np.where(self.marked, text_widths(self.names, "bold"), text_widths(self.names))
        self.ring = len(self.genes) <= RING
        self.font = 8.5 if self.ring else 7.0
        self.largest = 0.0
        """The radius of the best-connected gene, which `draw` fits to the panel."""
        self.head = 0.0
        """The length of a head, likewise."""

    def canvas(self, n_panels: int, ncols: int, edge_keys: int = 2) -> tuple[Figure, list[Axes]]:
        """A figure with panels large enough for the genes, and room for the legend on the right."""
        count, typical = len(self.genes), np.median(self.widths) if len(self.genes) else 0
        side = 110 + 6 * count if self.ring else min(GENE_WIDTH * np.sqrt(count), 900) * max(1, typical / 4.5) ** 0.5
        across, up = max(side, 165) + 2 * self._margins()
        up = max(up, LEGEND_ROW * (edge_keys + len(self._keys("")) + 3 * bool(self.shading)))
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
        self.head = float(np.clip(0.18 * spacing, 4, 7))

        source, target = (np.searchsorted(self.genes, end[panel.shown]) for end in (panel.source, panel.target))
        active = self.pinned | np.isin(np.arange(len(xy)), [source, target])
        radius = np.where(active, self._radius(self.degree[index]), 1.0)
        edges = arrows(xy, radius, source, target, panel.weight[panel.shown] > 0, self.head)
        self._draw_edges(ax, panel, edges)
        self._draw_genes(ax, index, xy, radius, active)

        named = np.lexsort([-self.degree[index], ~self.marked, ~active])[: active.sum()]
        sizes = self.font * np.column_stack([self.widths, np.ones(len(xy))])
        unnamed = draw_labels(
            ax, self.names[named], sizes[named], self.marked[named], xy[named], radius[named], edges, limit
        )
        note = edge_count(panel.shown.sum(), len(panel.shown), len(self.panels)) + (
            f", {unnamed} of {len(named)} genes unnamed" if unnamed else ""
        )
        middle = limit[0] / width
        ax.set_title(style.plain(title), fontsize=style.LARGE, x=middle, pad=14)
        ax.text(middle, 1, note, transform=ax.transAxes, ha="center", va="bottom", size=style.SMALL, color=style.MUTED)

    def _draw_edges(self, ax: Axes, panel: Panel, edges: Arrows) -> None:
        colour, unsure, confirmed = (part[panel.shown] for part in (panel.colour, panel.unsure, panel.confirmed))
        widths, dashes = self._width(panel.score[panel.shown]), [DASHES if dashed else "-" for dashed in unsure]
        glow = list(edges.curves[confirmed])
        ax.add_collection(
            LineCollection(glow, colors=style.CONFIRMED, lw=widths[confirmed] + 4, zorder=1, gid="confirmed")
        )
        ax.add_collection(
            LineCollection(list(edges.curves), colors=colour, lw=widths, ls=dashes or "-", zorder=2, gid="edges")
        )
        inside, outline = np.where(unsure[:, None], 1, colour), np.where(unsure[:, None], colour, 1)
        ax.add_collection(
            PolyCollection(list(edges.heads), fc=inside, ec=outline, lw=0.2 + 0.4 * unsure, zorder=4, gid="heads")
        )
        if panel.tags is not None:
            for tag, curve, ink in zip(panel.tags[panel.shown], edges.curves, colour, strict=True):
                disc = {"boxstyle": "circle,pad=0.12", "fc": "white", "ec": ink, "lw": 0.7}
                x, y = curve[len(curve) // 2]
                ax.text(
                    x, y, tag, size=self.font - 1.5, ha="center", va="center_baseline", bbox=disc, zorder=3.2, gid="tag"
                )

    def _draw_genes(self, ax: Axes, index: int, xy: np.ndarray, radius: np.ndarray, active: np.ndarray) -> None:
        marked = self.marked & active
        inside = to_rgba_array([style.NEUTRAL, style.ACCENT])[marked.astype(int)]
        if self.shading:
            inside[active] = self.shading.colours(self.shading.values[index, self.genes[active]])
        shapes = {
            "offsets": xy,
            "offset_transform": ax.transData,
            "fc": inside,
            "ec": np.where(marked, "black", "#444444"),
        }
        shapes["lw"] = np.where(marked, RING_WIDTH, 0.5 * active)
        ax.add_collection(EllipseCollection(2 * radius, 2 * radius, 0, units="xy", zorder=3, gid="genes", **shapes))

    def legend(self, parent: Figure | Axes, edges: list[Artist], marked: str) -> None:
        """Explain `edges` and the nodes, in the room on the right of a figure or of its only panel."""
        handles = [*edges, *self._keys(marked)]
        heads = {edge: HandlerLine2D(marker_pad=0.1, numpoints=2) for edge in edges}
        legend = parent.legend(handles=handles, handler_map=heads, loc="center right", labelspacing=0.8, **style.LEGEND)
        plt.setp(legend.get_lines()[: len(edges)], markevery=[1])

    def _keys(self, marked: str) -> list[Artist]:
        keys: list[Artist] = []
        if any(panel.unsure[panel.shown].any() for panel in self.panels):
            keys.append(Line2D([], [], color=style.MUTED, lw=1.2, ls=DASHES, label="Direction unsure"))
        if any(panel.confirmed.any() for panel in self.panels):
            keys.append(Line2D([], [], color=style.CONFIRMED, lw=5, label="In the reference"))
        for score in np.unique([self.scores.min(), self.scores.max()]) if len(self.scores) else ():
            keys.append(Line2D([], [], color=style.MUTED, lw=float(self._width(score)), label=f"Score {score:.3g}"))
        if self.marked.any():
            keys.append(_node(4, "white" if self.shading else style.ACCENT, marked, RING_WIDTH))
        top = self.degree.max(initial=0)
        for degree in np.unique(np.ceil([top / 10, top]).astype(int)) if top else ():
            keys.append(_node(float(self._radius(degree)), "white", f"Degree {degree:,}"))
        if shading := self.shading:
            title = fill(shading.title, 18, max_lines=4, placeholder=" …")
            keys.append(Line2D([], [], ls="", label=style.plain(title)))
            steps = {f"≥ +{shading.limit:g}": shading.limit, "0": 0, f"≤ −{shading.limit:g}": -shading.limit}
            if np.isnan(shading.values[:, self.genes]).any():
                steps["No value"] = np.nan
            keys += [_node(4, shading.colours(np.array(value)), label) for label, value in steps.items()]
        return keys

    def _radius(self, degree: np.ndarray) -> np.ndarray:
        """A node's area grows in step with its degree, from a size that shows its colour."""
        return self.largest * np.sqrt(0.18 + 0.82 * degree / self.degree.max(initial=1))

    def _width(self, score: np.ndarray) -> np.ndarray:
        """An edge's width grows in step with its score, and stays well under that of its head."""
        return self.head * (0.06 + 0.24 * score / (self.scores.max(initial=0) or 1))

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


def _node(radius: float, colour: Any, label: str, ring: float = 0.5) -> Line2D:
    return Line2D([], [], ls="", marker="o", ms=2 * radius, mfc=colour, mec="#222222", mew=ring, label=label)
