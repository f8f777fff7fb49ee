"""Columns of `.obs` and `.var`."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .lazy import to_memory


def column(adata: AnnData, axis: Literal["obs", "var"], name: str, remedy: str = "") -> pd.Series:
    """A column, in memory even if the table is read lazily."""
    table = getattr(adata, axis)
    if not isinstance(name, str):
        raise TypeError(f"Expected the name of a column of .{axis}, but got a {type(name).__name__}.")
    if name not in table.columns:
        raise KeyError(f"No column {name!r} in .{axis}. {suggest(name, table.columns)} {remedy}".strip())
    return table[name] if isinstance(table, pd.DataFrame) else to_memory(table[[name]])[name]


def numeric_column(values: pd.Series) -> np.ndarray:
    """A column of obs that must hold numbers. Missing ones are NaN."""
    try:
        return values.astype(float).to_numpy()
    except (TypeError, ValueError):
        raise TypeError(
            f"obs[{values.name!r}] must be numbers, but has {some(values.unique(), 3)}. Name another column."
        ) from None


def finite_column(values: pd.Series, remedy: str = "") -> np.ndarray:
    """A column of obs, such as pseudotime, that must be a finite number for every cell."""
    name, numbers = f"obs[{values.name!r}]", numeric_column(values)
    if not np.isfinite(numbers).all():
        raise ValueError(
            f"{name} is infinite for {np.isinf(numbers).sum()} and missing for {np.isnan(numbers).sum()} of "
            f"{len(numbers)} cells; sc.tl.dpt writes infinity for cells that are disconnected from the root. "
            f"Leave them out with mask_obs=np.isfinite(adata.{name}). {remedy}".strip()
        )
    return numbers


def suggest(name: str, options: Iterable[object]) -> str:
    """A sentence on what a misspelt name may have meant."""
    wanted, names = str(name).lower(), [str(option) for option in options]
    close = get_close_matches(wanted, [option.lower() for option in names])
    if near := [o for o in names if o.lower() in close or wanted in o.lower() or (len(o) > 2 and o.lower() in wanted)]:
        return f"Near matches: {some(near)}."
    return f"There are: {some(names, 15)}." if names else "There are none."


def some(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, for a message."""
    texts = [repr(str(item)) for item in islice(items, limit + 1)]
    return ", ".join(texts[:limit]) + (", …" if len(texts) > limit else "")
