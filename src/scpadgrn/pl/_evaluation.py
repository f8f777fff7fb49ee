"""Agreement with a reference, beside chance."""

from anndata import AnnData
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import get
from . import _style as style

METRICS = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "early_precision": "Early precision",
    "confirmed_edges": "Confirmed edges",
}


def evaluation(adata: AnnData, *, key: str = "dgrn") -> Figure:
    """Draw each measure of agreement with the reference beside chance, pooled and for each interval.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.evaluate`.
    key
        The key of the fit.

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
    figure, axes = style.panels(len(metrics), 2.2, 1.3 + 0.22 * len(names))
    for ax, (metric, rows) in zip(axes, metrics, strict=True):
        y = rows["interval"] + 1
        ax.barh(y, rows["value"], height=0.65, color=[style.PALETTE[4 if row else 0] for row in y])
        ax.vlines(rows["chance"], y - 0.45, y + 0.45, color="black", lw=1.5)
        ax.set_xlim(0, 1 if metric == "auroc" else None)
        ax.locator_params(axis="x", nbins=4)
        style.name_rows(ax, names)
        ax.tick_params(labelleft=ax is axes[0])
        style.label_axes(ax, x=METRICS.get(metric, metric))
    keys = [
        Patch(color=style.PALETTE[4], label="Network"),
        Line2D([], [], ls="", marker="|", ms=10, mew=1.5, color="black", label="Chance"),
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=2, **style.LEGEND)
    return figure
