"""Edges over time, and the heat map that plots share."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from .. import get
from .._docs import documented
from ..get._drawing import Genes, read_subnetwork, time_key
from . import _style as style
from ._select import edge_count


@documented
def edge_dynamics(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    n_edges: int = 30,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    ax: Axes | None = None,
) -> Axes:
    """Draw the weights of the strongest edges over time, as a heat map with a dot where an edge is called.

    Parameters
    ----------
    %(adata)s
    genes
        Keep the edges into or out of these genes: names, or a boolean mask over `var`.
    n_edges
        How many edges to draw, by their best score where called. They are ordered by sign and by when they act.
    %(gene_symbols)s
    %(key)s
    %(ax)s

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> ax = spg.pl.edge_dynamics(adata)
    """
    style.check_count("n_edges", n_edges)
    net = read_subnetwork(adata, key, genes, neighbors=True, gene_symbols=gene_symbols)
    top = net.keep(np.argsort(-(net.score * net.called).max(axis=0), kind="stable")[:n_edges])
    top = top.keep(np.lexsort([_centre_in_time(np.abs(top.weight)), top.weight.sum(axis=0) < 0]))
    names = top.names[top.source], top.names[top.target]
    title = edge_count(len(top.source), len(net.source)).capitalize()
    widest = names[0] + " →/⊣ (?) " + names[1]
    ax = heatmap(
        adata, key, ax, top.weight, widest, title, "Weight (dot: called)", cmap=style.SIGNED, norm=CenteredNorm()
    )
    if len(widest):
        style.name_edges(ax, *names, top.direction, top.weight * top.called)
    ax.plot(*np.nonzero(top.called), "o", ms=3, mfc="black", mec="white", mew=0.5, scalex=False, scaley=False)
    return ax


def _centre_in_time(strength: np.ndarray) -> np.ndarray:
    """Each column's centre of mass along the intervals, coarse enough for steady ones to tie; infinite for zeros."""
    total = strength.sum(axis=0)
    return np.divide(
        np.arange(len(strength)) @ strength, total, out=np.full(len(total), np.inf), where=total > 0
    ).round(1)


def heatmap(
    adata: AnnData,
    key: str,
    ax: Axes | None,
    values: np.ndarray,
    names: np.ndarray,
    title: str,
    unit: str,
    **colours: Any,
) -> Axes:
    """`values` are intervals × names."""
    width = 1.6 + 0.07 * max(map(len, names), default=0) + np.clip(0.3 * len(values), 2.2, 6)
    ax = style.panel(ax, width, max(1.3 + 0.16 * len(names), 2.6))
    if not len(names):
        return style.say(ax, "No called edges")
    image = ax.imshow(values.T, aspect="auto", interpolation="nearest", **colours)
    style.colour_bar(image, ax, unit)
    ax.spines[:].set_visible(True)
    style.name_rows(ax, names)
    style.label_axes(ax, x=time_key(adata, key), title=title)
    style.name_columns(ax, style.interval_names(get.intervals(adata, key=key)))
    return ax
