"""DGIE after removing genes from a set."""

from typing import cast

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .. import get
from .._docs import documented
from ..get._drawing import display_names
from . import _style as style
from ._heatmaps import heatmap

LEVEL = 0.05


@documented
def key_regulators(adata: AnnData, *, n_genes: int = 12, gene_symbols: str | None = None, key: str = "dgrn") -> Figure:
    """Draw how removing the top genes from a set flattens its DGIE.

    The first panel has the intervals' scores for the whole set, without each gene, and without the complex. The
    second has their standard deviation. After :func:`scpadgrn.tl.stability`, a third has how often each gene was in
    the complex. The complex is coloured only if its p-value is at most 0.05.

    For a set that touches every edge, a heat map shows how each top gene's number of edges departs from its mean.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.key_regulators`.
    n_genes
        How many of the top genes to draw.
    %(gene_symbols)s
    %(key)s

    Returns
    -------
    The figure.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells(rewire_at=2)
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.key_regulators(adata, adata.var_names[:12])
    >>> figure = spg.pl.key_regulators(adata)
    """
    style.check_count("n_genes", n_genes)
    ranking = get.key_regulators(adata, key=key)
    by_interval = get.key_regulators(adata, by_interval=True, key=key)
    top, size = ranking.head(n_genes), ranking["in_complex"].sum()
    names = list(display_names(adata, top["gene"], gene_symbols))
    if ranking.attrs.get("one_by_one") and ranking["sd_edges"].any():
        return _one_by_one(adata, key, ranking, by_interval, names)
    if not ranking["sd"].any():
        figure, (ax,) = style.panels(1, 5, 2)
        style.say(ax, f"No key regulators: {'too few edges' if ranking.empty else 'DGIE is the same in all intervals'}")
        return figure
    by_interval = by_interval.dropna(subset="dgie")
    scores = {name: by_interval[name].to_numpy().reshape(len(ranking), -1) for name in by_interval.filter(like="dgie")}

    names, pvalue = ["None", *names], top["complex_pvalue"].iloc[0]
    significant = size > 0 and pvalue <= LEVEL
    colour = style.PALETTE[1] if significant else style.NEUTRAL
    boxes = [scores["dgie"][0], *scores["dgie_without"][: len(top)]]
    colours = ["white", *np.where(top["in_complex"], colour, style.NEUTRAL)]
    if size > 1:
        names, colours = [*names, f"Complex of {size}" if significant else f"Top {size}"], [*colours, colour]
        boxes.append(scores["dgie_cumulative"][size - 1])
    figure, axes = style.panels(2 + ("frequency" in top), 3.5, 1.6 + 0.22 * len(names))
    _draw_scores(axes[0], boxes, colours)

    rank, whole = np.r_[0, top["rank"]], top["sd"].iloc[0]
    axes[1].axvline(whole, color=style.NEUTRAL, lw=1, zorder=0)
    axes[1].plot(top["sd_without"], top["rank"], "o", color=style.MUTED, mfc="white", ms=5, label="Gene removed")
    axes[1].plot(np.r_[whole, top["sd_cumulative"]], rank, "o-", color=style.ACCENT, ms=3, label="With all above it")
    if size > 1:
        axes[1].plot(ranking["sd_cumulative"].iloc[size - 1], len(names) - 1, "o", color=style.ACCENT, ms=3)
    axes[1].set_xlim(left=0)
    axes[1].locator_params(axis="x", nbins=5)
    style.label_axes(axes[1], x="Standard deviation of DGIE")
    if "frequency" in top:
        axes[2].barh(top["rank"], top["frequency"], color=colours[1 : len(top) + 1], height=0.6)
        axes[2].set_xlim(0, 1)
        style.label_axes(axes[2], x="Share of resamples in the complex")
    for ax in axes:
        style.name_rows(ax, names)
        ax.tick_params(labelleft=ax is axes[0])

    found = f"Complex of {size}" if significant else "No complex beyond chance"
    figure.suptitle(f"{found} among {len(ranking)} genes, {style.p_text(pvalue)}", size=style.LARGE)
    keys = [Patch(color=colour, label="In the complex")] * int(significant) + axes[1].get_legend_handles_labels()[0]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, **style.LEGEND)
    return figure


def _one_by_one(adata: AnnData, key: str, ranking: pd.DataFrame, by_interval: pd.DataFrame, names: list[str]) -> Figure:
    scores = by_interval["n_edges"].to_numpy().reshape(len(ranking), -1)[: len(names)].T
    labels = np.array([f"{name} ({style.p_text(p)})" for name, p in zip(names, ranking["pvalue"], strict=False)])
    title = f"{ranking['in_complex'].sum()} of {len(ranking):,} genes change beyond chance"
    colours = {"cmap": style.SIGNED, "norm": CenteredNorm()}
    ax = heatmap(adata, key, None, scores - scores.mean(axis=0), labels, title, "Edges − gene's mean", **colours)
    return cast(Figure, ax.figure)


def _draw_scores(ax: Axes, boxes: list[np.ndarray], colours: list[str]) -> None:
    """A box over each row's scores, with a dot for each interval."""
    low, first, median, third, high = np.quantile(boxes, [0, 0.25, 0.5, 0.75, 1], axis=1)
    rows = np.arange(len(boxes))
    ax.use_sticky_edges = False
    ax.hlines(rows, low, high, color=style.MUTED, lw=0.8, zorder=0)
    ax.barh(rows, third - first, left=first, height=0.6, color=colours, edgecolor=style.MUTED, lw=0.8)
    ax.vlines(median, rows - 0.3, rows + 0.3, color="black", lw=1)
    ax.plot(np.ravel(boxes), rows.repeat(len(boxes[0])), "o", color="black", ms=2)
    style.label_axes(ax, x="DGIE of the intervals", y="Removed from the set")
