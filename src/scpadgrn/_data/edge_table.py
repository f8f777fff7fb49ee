"""Tables of edges, as databases and other tools lay them out."""

import re
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._log import logger
from .columns import some
from .text import read_rows

Edges: TypeAlias = pd.DataFrame | str | PathLike

# Column names, the preferred first, in lower case and with letters and digits only.
NAMES = {
    "source": ("sourcegenesymbol", "source", "sourcegene", "regulator", "tf", "transcriptionfactor", "gene1", "from"),
    "target": ("targetgenesymbol", "target", "targetgene", "gene2", "to", "gene", "geneshortname"),
    "weight": ("weight", "mor", "sign", "coefmean"),
    "mode": ("modeofregulation", "mode", "regulation", "effect", "type", "interaction"),
}
SIGNS = {"activation": 1, "+": 1, "repression": -1, "inhibition": -1, "-": -1, "unknown": 0, "?": 0}
PEAKS = {"peak_id", "gene_short_name"}
BLANKS = dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "none", "null"), 0)


def edge_table(edges: Edges) -> pd.DataFrame:
    """A table or a file as `source`, `target` and, if it has signs or weights, `weight` (0 where unknown)."""
    if isinstance(edges, str | PathLike):
        edges = _read(edges)
    if not isinstance(edges, pd.DataFrame):
        raise TypeError(f"Edges must be a DataFrame of source and target, or a path; got a {type(edges).__name__}.")
    if set(edges.columns) >= PEAKS:
        return _from_peaks(edges)
    roles = _roles(edges.columns)
    if list(edges.columns) == list(range(edges.shape[1])):
        roles = _roles_by_position(edges)
    if not {"source", "target"} <= roles.keys():
        raise ValueError(
            f"Cannot tell regulators from targets in an edge table whose columns are {some(edges.columns)}. "
            "Name two of them 'source' and 'target'."
        )
    table = pd.DataFrame({end: _texts(edges.iloc[:, roles[end]]) for end in ("source", "target")})
    empty = (table == "").to_numpy()
    if (partial := empty[:, 0] != empty[:, 1]).any():
        raise ValueError(
            f"{partial.sum()} edges lack a source or a target, first in row {edges.index[partial][0]}. "
            "Complete or remove them."
        )
    if "weight" in roles:
        given = edges.iloc[:, roles["weight"]]
        table["weight"] = _weights(given)
        if (bad := table["weight"].isna().to_numpy()).any():
            raise ValueError(
                f"{bad.sum()} weights are neither numbers nor signs, first {given[bad].iloc[0]!r} in row "
                f"{edges.index[bad][0]}. Use numbers, or {some(SIGNS, 7)}."
            )
    elif "mode" in roles and not np.isnan(signs := _weights(edges.iloc[:, roles["mode"]])).any():
        table["weight"] = signs
    return table[~empty[:, 0]].reset_index(drop=True)


def _read(path: str | PathLike) -> pd.DataFrame:
    """The rows below the header, if there is one, indexed by line number."""
    rows = read_rows(path)
    top = dict(islice(rows.items(), 50))
    start = next(
        (line for line, row in top.items() if {"source", "target"} <= set(_roles(row)) or set(row) >= PEAKS), 0
    )
    header = rows.get(start)
    rows = {line: row for line, row in rows.items() if line > start and row != header and not row[0].startswith("#")}
    if header is None and (not rows or _roles(rows[min(rows)])):
        raise ValueError(f"{path} has no line that names both columns. Start it with the header 'source,target'.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
    if header is None:
        return table.loc[:, (table != "").any()].T.reset_index(drop=True).T
    if (table.iloc[:, len(header) :] != "").any(axis=None):
        line = next(line for line, row in rows.items() if any(row[len(header) :]))
        raise ValueError(f"Line {line} of {path} has more fields than the header's {len(header)}. Name every column.")
    return table.reindex(columns=range(len(header)), fill_value="").set_axis(header, axis=1)


def _roles(header: Iterable[object]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", str(name).lower()) for name in header]
    found = {role: [names.index(name) for name in known if name in names] for role, known in NAMES.items()}
    return {role: positions[0] for role, positions in found.items() if positions}


def _roles_by_position(edges: pd.DataFrame) -> dict[str, int]:
    """Without a header: TRRUST's layout, or else source, target and perhaps weight, and nothing more."""
    if edges.shape[1] < 2:
        return {}
    if edges.shape[1] == 2 or not pd.Index(_texts(edges[2])).str.lower().isin(list(SIGNS)).all():
        if edges.shape[1] > 3:
            return {}
        logger.warning("The edge table has no header: taking its first column as source and its second as target.")
    return dict(zip(NAMES, range(min(edges.shape[1], 3)), strict=False))


def _from_peaks(peaks: pd.DataFrame) -> pd.DataFrame:
    """CellOracle's base network: a row for each peak with its gene, and a column of 0 and 1 for each regulator."""
    bound = peaks.drop(columns=[*PEAKS, ""], errors="ignore")
    peak, regulator = np.nonzero(bound.to_numpy(np.float32))
    table = pd.DataFrame({"source": bound.columns[regulator], "target": _texts(peaks["gene_short_name"])[peak]})
    return table.drop_duplicates(ignore_index=True)


def _texts(values: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(values)
    return np.array([*(str(value).strip() for value in distinct), ""], object)[codes]


def _weights(values: pd.Series) -> np.ndarray:
    """Numbers for numbers and sign words, 0 for blanks, and NaN for anything else."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float).fillna(0).to_numpy()
    text = pd.Series(_texts(values), dtype=object).str.lower().str.replace("−", "-")
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").fillna(text.map(SIGNS | BLANKS)).to_numpy(float)
