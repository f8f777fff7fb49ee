"""Regulators over time."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from ..get._drawing import Genes, read_subnetwork
from . import _style as style
from ._heatmaps import centre_in_time, heatmap


def regulator_activity(
    adata: AnnData,
    genes: Genes | None = None,
    *,
    n_genes: int = 30,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    ax: Axes | None = None,
) -> Axes:
    """Draw each regulator's activity over time, as a heat map: the summed absolute weight of its called edges.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`.
    genes
        The regulators to choose from: names, or a boolean mask over `var`. By default, all with a called edge.
    n_genes
        How many to draw, the most active first. They are ordered by when they act.
    gene_symbols
        The column of `var` that names and labels the genes.
    key
        The key of the fit.
    ax
        Axes to draw on.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> ax = spg.pl.regulator_activity(adata)
    """
    style.check_count("n_genes", n_genes)
    net = read_subnetwork(adata, key, genes, neighbors=True, gene_symbols=gene_symbols)
    activity = np.array([np.bincount(net.source, row, len(net.genes)) for row in np.abs(net.weight) * net.called])
    pool = np.flatnonzero(activity.any(axis=0) if genes is None else net.chosen)
    top = pool[np.argsort(-activity[:, pool].sum(axis=0), kind="stable")[:n_genes]]
    top = top[np.argsort(centre_in_time(activity[:, top]), kind="stable")]
    title = "Regulators" if len(top) == len(pool) else f"Most active {len(top)} of {len(pool):,} regulators"
    colours = {"cmap": "Purples", "vmin": 0, "vmax": activity[:, top].max(initial=0) or 1}
    return heatmap(
        adata, key, ax, activity[:, top], net.names[top], title, "Summed |weight| of called edges", **colours
    )
