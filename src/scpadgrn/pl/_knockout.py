"""The predicted effects of knock-outs."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from .. import get
from ..get._drawing import display_names, time_key
from . import _style as style

NAMES_IN_TITLE = 3


def knockout(
    adata: AnnData, *, n_genes: int = 20, gene_symbols: str | None = None, key: str = "dgrn", ax: Axes | None = None
) -> Axes:
    """Draw the last knock-out: a heat map of the largest shifts over time or, for a ranking, bars of the top effects.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.knockout`.
    n_genes
        How many genes or regulators to draw. Held genes, and those with no shift or effect, are left out.
    gene_symbols
        The column of `var` that labels the genes.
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
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.knockout(adata, "G3")
    >>> ax = spg.pl.knockout(adata)
    """
    style.check_count("n_genes", n_genes)
    table, unit = get.knockout(adata, key=key), time_key(adata, key)
    setting = f"held at {table.attrs['level']:.3g} from {unit} {style.time_name(table.attrs['start'])}"
    if "rank" in table:
        top = table[table["effect"] > 0].head(n_genes)
        return _draw_ranking(ax, top, display_names(adata, top["regulator"], gene_symbols), f"Each regulator {setting}")

    held, times = display_names(adata, table.attrs["genes"], gene_symbols), table["time"].unique().tolist()
    free = table[~table["held"]]
    shifts = free["shift"].to_numpy().reshape(-1, len(times))
    n_moved = np.count_nonzero(shifts.any(axis=1))
    rows = np.argsort(-np.abs(shifts).max(axis=1), kind="stable")[: min(n_genes, n_moved)]
    rows = rows[np.argsort(-shifts[rows].mean(axis=1), kind="stable")]
    names = display_names(adata, free["gene"].iloc[rows * len(times)], gene_symbols)
    title = f"{', '.join(held) if len(held) <= NAMES_IN_TITLE else f'{len(held)} genes'} {setting}"

    ax = _panel(ax, names, np.clip(0.3 * len(times), 2.8, 6))
    if not n_moved:
        return style.say(ax, f"{title}:\nno other gene shifts")
    image = ax.imshow(shifts[rows], aspect="auto", interpolation="nearest", cmap=style.SIGNED, norm=CenteredNorm())
    style.colour_bar(image, ax, "Predicted shift in expression")
    ax.spines[:].set_visible(True)
    style.name_rows(ax, names)
    style.name_columns(ax, [style.time_name(time) for time in times])
    shown = f"\nlargest {len(rows)} of {n_moved:,} shifts" if len(rows) < n_moved else ""
    style.label_axes(ax, x=unit, title=title + shown)
    return ax


def _draw_ranking(ax: Axes | None, top: pd.DataFrame, names: np.ndarray, title: str) -> Axes:
    """Each bar is split into the shifts down and the shifts up, which together make the effect."""
    ax = _panel(ax, names, 4)
    if top.empty:
        return style.say(ax, f"{title}:\nnone shifts the set")
    rows, down = np.arange(len(top)), (top["effect"] - top["shift"]) / 2
    ax.barh(rows, down, height=0.7, color=style.REPRESSION, label="Down")
    ax.barh(rows, top["effect"] - down, left=down, height=0.7, color=style.ACTIVATION, label="Up")
    ax.set_xlim(0, 1.05 * top["effect"].max())
    ax.locator_params(axis="x", nbins=5)
    style.name_rows(ax, names)
    style.label_axes(ax, x=f"Mean absolute shift in the set of {len(top.attrs['gene_set']):,}", title=title)
    style.side_legend(ax, title="Shifts")
    return ax


def _panel(ax: Axes | None, names: np.ndarray, width: float) -> Axes:
    return style.panel(ax, 1.6 + 0.07 * max(map(len, names), default=0) + width, max(1.3 + 0.18 * len(names), 2.6))
