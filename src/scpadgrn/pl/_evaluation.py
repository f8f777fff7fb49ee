"""Agreement with a reference, beside chance."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.stats import binomtest

from .. import get
from .._docs import documented
from . import _style as style

METRICS = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "early_precision": "Early precision",
    "confirmed_edges": "Share of calls confirmed",
}
POOLED, INTERVAL = style.PALETTE[0], style.PALETTE[5]


@documented
def evaluation(adata: AnnData, *, key: str = "dgrn") -> Figure:
    """Draw each measure of agreement with the reference beside chance, pooled and for each interval.

    Every axis runs from 0 to 1, so that a small value looks small however far it is above chance. Confirmed edges
    are a share of the called edges that the reference can judge, with its exact binomial 95% interval.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.evaluate`.
    %(key)s

    Returns
    -------
    The figure, with a panel for each measure.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.evaluate(adata, adata.uns["reference"])
    >>> figure = spg.pl.evaluation(adata)
    """
    table = get.evaluation(adata, key=key)
    names = ["Pooled", *style.interval_names(get.intervals(adata, key=key))]
    metrics = table.groupby("metric", sort=False)
    figure, axes = style.panels(len(metrics), 2.5, 1.6 + 0.22 * len(names))
    n_true, n_pairs = table.attrs["n_reference"], table.attrs["n_pairs"]
    for ax, (metric, rows) in zip(axes, metrics, strict=True):
        if metric == "confirmed_edges":
            _confirmed(ax, rows, n_true / n_pairs)
        else:
            values, chance = rows["value"].to_numpy(), rows["chance"].iloc[0]
            _bars(ax, values, chance, METRICS[metric])
            _write(ax, np.maximum(values, chance), [f"{value:.2g}" for value in values])
        style.name_rows(ax, names)
        ax.tick_params(labelleft=ax is axes[0])
    keys = [
        Patch(color=INTERVAL, label="Network"),
        Line2D([], [], color="black", lw=1, ls="--", label="Chance"),
        Line2D([], [], color="black", lw=1, label="95% interval"),
    ]
    title = f"The reference has {n_true:,} of {n_pairs:,} pairs"
    figure.legend(
        handles=keys, loc="outside upper center", ncols=3, title=title, **style.LEGEND | {"alignment": "center"}
    )
    return figure


def _confirmed(ax: Axes, rows: pd.DataFrame, density: float) -> None:
    hits, calls = rows["value"].to_numpy(int), (rows["chance"] / density).round().to_numpy(int)
    texts = [f"{k:,} of {n:,}" for k, n in zip(hits, calls, strict=True)]
    ranges = np.array([binomtest(k, n).proportion_ci() if n else (0, 0) for k, n in zip(hits, calls, strict=True)])
    _bars(ax, hits / np.maximum(calls, 1), density, METRICS["confirmed_edges"])
    ax.hlines(np.arange(len(rows)), *ranges.T, color="black", lw=1, gid="interval")
    _write(ax, np.maximum(ranges[:, 1], density), texts)


def _bars(ax: Axes, values: np.ndarray, chance: float, name: str) -> None:
    """A bar for the pooled network and one for each interval."""
    y = np.arange(len(values))
    ax.barh(y, values, height=0.65, color=np.where(y, INTERVAL, POOLED))
    ax.axvline(chance, color="black", lw=1, ls="--", clip_on=False)
    ax.set_xlim(0, 1)
    ax.set_xticks([0, 0.5, 1])
    style.label_axes(ax, x=f"{name}\n(chance {chance:.2g})")


def _write(ax: Axes, ends: np.ndarray, texts: list[str]) -> None:
    for row, (end, text) in enumerate(zip(ends, texts, strict=True)):
        ax.text(end + 0.03, row, text, size=style.SMALL, va="center")
