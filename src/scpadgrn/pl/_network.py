"""The network of each interval."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from .. import get
from .._docs import documented
from ..get._drawing import Edges, Genes, Subnetwork, check_interval, gene_mask, read_subnetwork, time_key
from . import _style as style
from ._graph import Panel, Scene, room, sign_keys
from ._select import strongest
from ._shading import Color, Shading, read_shading

PINNED = 30  # up to this many genes are all drawn, with edges or not


@documented
def network(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    neighbors: bool = False,
    highlight: Genes | None = None,
    color: Color = "expression",
    reference: Edges | None = None,
    interval: int | Sequence[int] | None = None,
    max_edges: int | None = None,
    ncols: int | None = None,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    ax: Axes | None = None,
) -> Figure | Axes:
    """Draw the called edges, in a panel for each interval on one shared layout.

    Arrows activate and T heads repress. An edge's width grows with its score, and it is dashed if its direction is
    unsure. A node's area grows with its degree in that interval's subnetwork, edges that are not drawn included.
    If not all edges fit, the panels share one set of strong ones, and draw each wherever it is called.

    Parameters
    ----------
    %(adata)s
    genes
        Draw the edges among these genes: names, or a boolean mask over `var`. By default, all genes.
    neighbors
        Also draw the edges between `genes` and other genes.
    highlight
        Genes to mark with a ring and a bold name. With `neighbors`, `genes` by default.
    color
        Colour genes by the change in their mean `"expression"`, or regulators by that in their `"activity"` (see
        :func:`scpadgrn.tl.regulator_activity`), from the first time point to the interval's end. With `None`,
        highlighted genes are dark and the others grey.
    reference
        Known edges, as a table of `source` and `target` or its path. Those that it lists are underlaid in grey.
    interval
        The interval or intervals to draw, counted from 0. By default, all.
    max_edges
        The most edges over all panels, taken in turn from each one's best scored. By default as many as stay
        legible, at most 80.
    ncols
        The most panels in a row. By default the grid is about square.
    %(gene_symbols)s
    %(key)s
    ax
        Axes to draw one interval on.

    Returns
    -------
    The axes if `ax` is given or `interval` is one number, and otherwise the figure.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> figure = spg.pl.network(adata, ["G0", "G1"], neighbors=True, reference=adata.uns["reference"])
    """
    titles = interval_titles(adata, key)
    wanted = list(range(len(titles))) if interval is None else np.atleast_1d(interval).tolist()
    for index in wanted:
        check_interval(index, len(titles))
    if not wanted or (ax is not None and len(wanted) > 1):
        raise ValueError(f"Cannot draw {len(wanted)} intervals here. Choose one with interval=, or leave out `ax`.")
    ncols = max(3, int(np.ceil(np.sqrt(len(wanted))))) if ncols is None else ncols
    style.check_count("ncols", ncols)
    net = read_subnetwork(adata, key, genes, neighbors=neighbors, reference=reference, gene_symbols=gene_symbols)
    shading = read_shading(adata, key, net, color, wanted)
    net = replace(net, weight=net.weight[wanted], score=net.score[wanted], called=net.called[wanted])
    scene = network_scene(
        net, marked_genes(adata, net, highlight, neighbors, gene_symbols), shading, max_edges, room(ax)
    )

    if ax is not None:
        scene.draw(ax, 0, titles[wanted[0]], legend_inside=True)
        network_legend(scene, ax)
        return ax
    figure, axes = scene.canvas(len(wanted), ncols)
    for panel, index in enumerate(wanted):
        scene.draw(axes[panel], panel, titles[index])
    network_legend(scene, figure)
    return axes[0] if isinstance(interval, int | np.integer) else figure


def interval_titles(adata: AnnData, key: str) -> list[str]:
    return [f"{time_key(adata, key)} {name}" for name in style.interval_names(get.intervals(adata, key=key))]


def marked_genes(
    adata: AnnData, net: Subnetwork, highlight: Genes | None, neighbors: bool, gene_symbols: str | None
) -> np.ndarray:
    if highlight is None:
        return net.chosen & neighbors
    return gene_mask(adata, pd.Index(net.genes), highlight, gene_symbols)


def network_scene(
    net: Subnetwork, marked: np.ndarray, shading: Shading | None, max_edges: int | None, room: int
) -> Scene:
    shown = strongest(net.source, net.target, net.score, net.called, max_edges, room)
    colours = to_rgba_array([style.REPRESSION, style.ACTIVATION])
    unsure = net.direction < style.SURE
    panels = [
        Panel(
            net.source[c],
            net.target[c],
            w[c],
            score[c],
            unsure[c],
            colours[(w[c] > 0).astype(int)],
            net.confirmed[c],
            shown[c],
        )
        for c, w, score in zip(net.called, net.weight, net.score, strict=True)
    ]
    return Scene(net.names, panels, marked, pinned_genes(net), shading)


def pinned_genes(net: Subnetwork) -> np.ndarray:
    """The genes that were asked for, or else all, provided that they are few."""
    wanted = net.chosen if net.chosen.any() else ~net.chosen
    return wanted & (wanted.sum() <= PINNED)


def network_legend(scene: Scene, parent: Figure | Axes) -> None:
    scene.legend(parent, sign_keys(style.ACTIVATION, style.REPRESSION), "Gene set")
