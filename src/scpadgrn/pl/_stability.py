"""Confidence from resampling."""

import numpy as np
from anndata import AnnData
from matplotlib.figure import Figure

from .. import get
from .._docs import documented
from ..get._drawing import read_subnetwork
from . import _style as style


@documented
def stability(adata: AnnData, *, n_edges: int = 30, gene_symbols: str | None = None, key: str = "dgrn") -> Figure:
    """Draw how confident the called edges are, and the surest of them in each interval.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.stability`.
    n_edges
        How many edges to draw in the heat map.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    The figure: a histogram over all called edges, and a heat map of edges × intervals.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.stability(adata)
    >>> figure = spg.pl.stability(adata)
    """
    style.check_count("n_edges", n_edges)
    known, called = get.stability(adata, key=key), get.edges(adata, pooled=True, key=key)
    net = read_subnetwork(adata, key, gene_symbols=gene_symbols)
    times = style.interval_names(get.intervals(adata, key=key))
    top = called.sort_values("confidence", ascending=False, kind="stable").head(n_edges)
    figure, (left, right) = style.panels(2, 3.6 + 0.1 * len(times), max(2.8, 1.3 + 0.16 * len(top)))
    if called.empty:
        style.say(left, "No called edges")
        right.set_axis_off()
        return figure

    tenth = np.minimum((called["confidence"] * 10 + 1e-9).astype(int), 9)
    left.bar(
        np.arange(10) / 10,
        np.bincount(tenth, minlength=10),
        0.095,
        align="edge",
        color=[style.NEUTRAL] * 9 + [style.ACCENT],
    )
    left.set_box_aspect(1)
    left.locator_params(axis="y", integer=True)
    style.label_axes(
        left, x="Confidence", y="Called edges", title=f"{(tenth == 9).sum():,} of {len(called):,} reach 0.9"
    )

    rows = known[known["interval"] >= 0].merge(top[["source", "target"]].reset_index(drop=True).reset_index())
    values = np.zeros((len(top), len(times)))
    values[rows["index"], rows["interval"]] = rows["confidence"]
    style.colour_bar(right.imshow(values, aspect="auto", cmap="Purples", vmin=0, vmax=1), right, "Confidence")
    right.spines[:].set_visible(True)
    style.name_columns(right, times)
    style.label_axes(right, title=f"Surest {len(top)} edges")
    net = net.keep(net.locate(top))
    style.name_edges(right, net.names[net.source], net.names[net.target], net.direction, net.weight * net.called)
    return figure
