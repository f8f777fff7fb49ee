"""What the colour of a gene shows."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from ..get._drawing import Subnetwork, time_key
from . import _style as style

Color: TypeAlias = Literal["expression", "activity"] | None


@dataclass(frozen=True)
class Shading:
    """A value for each gene in each panel, on one scale of colour."""

    values: np.ndarray
    """Panels × genes; NaN where a gene has none."""
    limit: float
    """The size of value that gets the deepest colour."""
    title: str

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGBA. The ends of the colour map are left out, as too dark to show a hue."""
        shades = mpl.colormaps[style.CHANGE].with_extremes(bad=style.MISSING)
        return shades(0.5 + 0.4 * np.clip(values / self.limit, -1, 1))


def read_shading(
    adata: AnnData, key: str, net: Subnetwork, color: Color, intervals: list[int] | slice = slice(None)
) -> Shading | None:
    """Each gene's change from the first time point to the end of each interval.

    Genes share one scale, since scaling each to its own range would give a steady gene dynamics.
    """
    if color is None:
        return None
    if color not in ("expression", "activity"):
        raise ValueError(f"`color` must be 'expression', 'activity' or None, not {color!r}.")
    by_time = _expression(adata, key) if color == "expression" else _activity(adata, key)
    levels = by_time.reindex(columns=net.genes).to_numpy(float)
    change = levels[1:] - levels[0]
    sizes = np.abs(change[:, np.union1d(net.source, net.target)])
    limit = np.quantile(sizes[sizes > 0], 0.95) if (sizes > 0).any() else 1
    since = f"{time_key(adata, key)} {style.time_name(by_time.index[0])}"
    return Shading(change[intervals], float(f"{limit:.2g}"), f"{color.capitalize()}, change since {since}:")


def _expression(adata: AnnData, key: str) -> pd.DataFrame:
    """Times × genes: the mean over cells."""
    tables = get.clusters(adata, key=key)
    means = [table @ table.attrs["sizes"] / sum(table.attrs["sizes"]) for table in tables]
    return pd.DataFrame(means, index=[table.attrs["time"] for table in tables])


def _activity(adata: AnnData, key: str) -> pd.DataFrame:
    """Times × regulators."""
    table, intervals = get.regulator_activity(adata, key=key), get.intervals(adata, key=key)
    times = [intervals["start"].iloc[0], *intervals["end"]]
    return table.pivot(index="time", columns="regulator", values="activity").reindex(times)
