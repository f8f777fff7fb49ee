"""Time labels, put in order."""

import re

import numpy as np
import pandas as pd

from .._log import logger
from .columns import some

MAX_TIMES = 100
HOURS = {
    r"s|secs?|seconds?": 1 / 3600,
    r"mins?|minutes?": 1 / 60,
    r"h|hrs?|hours?|hp[a-z]": 1,
    r"d|days?|dp[a-z]|div|e": 24,
    r"w|wks?|weeks?|wp[a-z]": 168,
}
LABEL = re.compile(r"(?P<before>\D*?)(?P<minus>[-−]?)(?P<number>\d+(?:[.,]\d+)?|\.\d+)(?P<after>\D*)")


def read_times(column: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's time point, numbered from 0; the ordered labels; and their numeric values."""
    name = f"obs[{column.name!r}]"
    codes, levels = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    levels = pd.Index(np.asarray(levels)).infer_objects()
    numeric = levels.dtype.kind in "biuf"
    blank = ~np.isfinite(levels) if numeric else levels.astype(str).str.strip().str.lower().isin(["", "nan", "na"])
    if missing := np.append(blank, True)[codes].sum():
        raise ValueError(
            f"{name} has no time label for {missing} of {len(column)} cells. Label them, or leave them out with "
            "mask_obs=."
        )
    singles = np.count_nonzero(np.bincount(codes) == 1)
    if len(levels) > MAX_TIMES or singles > max(len(levels) / 2, 3):
        raise ValueError(
            f"{name} looks continuous: it has {len(levels)} distinct values in {len(column)} cells (at most "
            f"{MAX_TIMES} time points are allowed). Cut it into time points with "
            f"spg.pp.bin_time(adata, {column.name!r}), and use the column 'time_bin'."
        )

    labels = levels.to_numpy() if numeric else np.array([str(level) for level in levels], object)
    if numeric:
        values = levels.to_numpy(float)
    elif levels.dtype.kind in "mM" or isinstance(levels, pd.DatetimeIndex):
        values = ((levels if levels.dtype.kind == "m" else levels - levels.min()) / pd.Timedelta(hours=1)).to_numpy()
    else:
        values = _text_values(list(labels), name, ordered=getattr(column.dtype, "ordered", False))
    by_label = np.argsort(labels)  # of two spellings of one time, such as 24h and 1d, always keep the same
    times, first = np.unique(values[by_label], return_index=True)
    codes, labels = np.searchsorted(times, values)[codes], labels[by_label[first]]

    if len(times) < 2:
        raise ValueError(
            f"{name} has only one time point ({some(labels)}) in {len(column)} cells, and a network needs at least 2. "
            "Name another column, or cut pseudotime into time points with spg.pp.bin_time."
        )
    if (lone := np.bincount(codes) == 1).any():
        raise ValueError(
            f"{lone.sum()} of the {len(times)} time points in {name} have only 1 cell ({some(labels[lone])}), and each "
            "needs at least 2. Leave them out with mask_obs=, or merge time points, by hand or with spg.pp.bin_time."
        )
    return codes, labels, times


def _text_values(labels: list[str], name: str, *, ordered: bool) -> np.ndarray:
    """The numbers in the labels. Failing that, or if a deliberate order contradicts them, even steps."""
    values = _numbers(labels)
    if values is not None and (not ordered or labels == sorted(labels) or (np.diff(values) >= 0).all()):
        return values
    if ordered or len(labels) == 1:
        logger.info("Taking the labels of %s as evenly spaced: %s.", name, some(labels))
        return np.arange(len(labels), dtype=float)
    raise ValueError(
        f"Cannot tell the order of the {len(labels)} time labels in {name}: {some(labels)}. Use numbers, or list the "
        f"labels from first to last in\n    adata.{name} = pd.Categorical(adata.{name}, categories=[...], ordered=True)"
    )


def _numbers(labels: list[str]) -> np.ndarray | None:
    """Each label's number: as written if all have the same words around it, else in hours; None if neither works."""
    parts = [part for label in labels if (part := LABEL.fullmatch(label.strip().lower()))]
    if len(parts) < len(labels):
        return _durations(labels)
    hyphens = all(part["minus"] and part["before"][-1:].isalpha() for part in parts)  # as in day-0, day-2
    signs = [-1 if part["minus"] and not hyphens else 1 for part in parts]
    numbers = np.array([float(part["number"].replace(",", ".")) for part in parts]) * signs
    words = [re.sub(r"[\W_]", "", part["before"] + part["after"]) for part in parts]
    if len(set(words)) == 1:
        return numbers
    hours = [next((size for unit, size in HOURS.items() if re.fullmatch(unit, word)), np.nan) for word in words]
    values = np.where((numbers == 0) & (np.array(words) == ""), 0, numbers * hours).round(9)
    return None if np.isnan(values).any() else values


def _durations(labels: list[str]) -> np.ndarray | None:
    """Hours, for labels with several numbers: "1d 12h", or a timedelta as text."""
    hours = []
    for label in labels:
        text = label.strip().lower()
        if clock := re.fullmatch(r"(\d+) days? (\d\d):(\d\d):(\d\d)", text):
            text = "{}d {}h {}min {}s".format(*clock.groups())
        if not re.fullmatch(r"(\d+(\.\d+)? ?[a-z]+ ?)+", text):
            return None
        terms = _numbers(["0", *re.findall(r"[\d.]+ ?[a-z]+", text)])
        if terms is None:
            return None
        hours.append(terms.sum())
    return np.array(hours)
