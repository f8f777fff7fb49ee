"""DGIE over time, beside chance."""

from collections.abc import Iterable
from textwrap import fill

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import get
from .._docs import documented
from ..get._drawing import some, time_key
from . import _style as style
from ._labels import text_widths

MAX_SETS = 6
LEVEL = 0.05


@documented
def dgie(
    adata: AnnData, gene_sets: str | Iterable[str] | None = None, *, key: str = "dgrn", ax: Axes | None = None
) -> Figure | Axes:
    """Draw each gene set's DGIE over time, on the band that holds 95% of random sets like it.

    A point is filled where its adjusted p-value is at most 0.05. After :func:`scpadgrn.tl.stability`, bars show its
    range over the resamples.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.dgie`.
    gene_sets
        The names of the sets to draw, a panel each. By default all, or the six with the smallest p-values.
    %(key)s
    ax
        Axes to draw one set on.

    Returns
    -------
    The axes for one set, and the figure for several.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.dgie(adata, {"first": adata.var_names[:8]})
    >>> ax = spg.pl.dgie(adata)
    """
    table = get.dgie(adata, key=key)
    best = table.groupby("gene_set", sort=False)[["pvalue", "trend_pvalue"]].min().min(axis=1)
    if gene_sets is None:
        names = list(best.index if len(best) <= MAX_SETS else best.sort_values(kind="stable").index[:MAX_SETS])
    else:
        names = [gene_sets] if isinstance(gene_sets, str) else list(gene_sets)
    if not names or not set(names) <= set(best.index):
        raise KeyError(f"tl.dgie did not score all of [{some(names)}]. Its sets are {some(best.index)}.")
    if ax is not None and len(names) > 1:
        raise ValueError(f"`ax` holds one set, not {len(names)}. Name one with gene_sets=, or leave out `ax`.")

    sets = [table[table["gene_set"] == name] for name in names]
    # The layout makes no room for a title's width.
    widest = text_widths(line for rows in sets for line in _title(rows).splitlines()).max() * (style.NORMAL + 1) / 72
    width = max(min(2.6 + 0.25 * table["interval"].nunique(), 6), widest + 0.9)
    figure, axes = (
        (None, [style.panel(ax, width + 2.2)]) if len(names) == 1 else style.panels(len(names), width, 3.2, 3)
    )
    for each, rows in zip(axes, sets, strict=True):
        _draw(each, rows, time_key(adata, key))
    keys = [
        Line2D([], [], color=style.ACCENT, marker="o", mfc="white", label="Gene set"),
        Line2D([], [], color=style.ACCENT, marker="o", ls="", label=f"Adjusted p ≤ {LEVEL}"),
        Line2D([], [], color=style.MUTED, ls="--", lw=1, label="Chance"),
        Patch(color=style.NEUTRAL, alpha=0.5, lw=0, label="95% of random sets"),
    ]
    if "low" in table:
        keys.append(Line2D([], [], color=style.ACCENT, marker="|", ms=10, ls="", label="Range in resamples"))
    if figure is None:
        style.side_legend(axes[0], keys)
        return axes[0]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), **style.LEGEND)
    if gene_sets is None and len(names) < len(best):
        figure.suptitle(f"The {len(names)} of {len(best):,} gene sets with the smallest p-values", size=style.NORMAL)
    return figure


def _title(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    trend = f"; trend {style.p_text(first['trend_padj'], 'adj. p')}" if pd.notna(first["trend"]) else ""
    name = fill(first["gene_set"], 38, max_lines=2, placeholder=" …")
    return f"{name}\n{first['n_found']} of {first['n_genes']} genes found{trend}"


def _draw(ax: Axes, rows: pd.DataFrame, time: str) -> None:
    x, sign = rows["interval"], rows.attrs["sign"]
    style.label_axes(ax, x=time, y="DGIE" if sign == "all" else f"DGIE of {sign} edges", title=_title(rows))
    if rows["dgie"].isna().all():
        style.say(ax, "No gene of the set has an edge")
        return

    steps = rows.loc[rows.index.repeat(2)].assign(x=[t + half for t in x for half in (-0.5, 0.5)])
    ax.fill_between("x", "expected_low", "expected_high", data=steps, color=style.NEUTRAL, alpha=0.5, lw=0)
    ax.plot(steps["x"], steps["expected"], color=style.MUTED, ls="--", lw=1)
    if "low" in rows:
        ax.vlines(x, rows["low"], rows["high"], color=style.ACCENT, lw=1)
    ax.plot(x, rows["dgie"], color=style.ACCENT, marker="o", mfc="white", gid="dgie")
    ax.plot(x, rows["dgie"].where(rows["padj"] <= LEVEL), color=style.ACCENT, marker="o", ls="")
    for t in x[rows["n_edges"] == 0]:
        where = ax.get_xaxis_transform()
        ax.text(
            t, 0.5, "no edges", transform=where, rotation=90, ha="center", va="center", size=style.SMALL, c=style.MUTED
        )
    ax.set_xlim(-0.5, len(x) - 0.5)
    style.name_columns(ax, style.interval_names(rows))
