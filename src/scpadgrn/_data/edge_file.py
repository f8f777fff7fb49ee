"""A file of edges, as a table that has the file's own columns."""

from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd

from .edge_columns import candidates, is_header
from .text import read_rows


def read_edge_file(path: str | PathLike) -> pd.DataFrame:
    """The rows below the header, if there is one, indexed by line number."""
    if Path(path).suffix.lower() in (".parquet", ".pq"):
        return pd.read_parquet(path)
    rows, comments = read_rows(path)
    top = dict(islice(rows.items(), 50))
    top |= {line: row for line, row in comments.items() if line < min(rows, default=0)}  # a header may start with #
    start = next((line for line, row in top.items() if is_header(row)), 0)
    header = top.get(start)
    rows = {line: row for line, row in rows.items() if line > start and row != header}
    if header is None and (not rows or {"source", "target"} & candidates(rows[min(rows)]).keys()):
        raise ValueError(f"{path} has no line that names both columns. Start it with the header 'source,target'.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).fillna("")
    if header is None:
        table = table.loc[:, (table != "").any()]
        return table.set_axis(range(table.shape[1]), axis=1)
    if (table.iloc[:, len(header) :] != "").any(axis=None):
        if table.shape[1] == len(header) + 1 and table[0].str.isdigit().all() and table[0].is_unique:
            header = ["", *header]  # R's write.table leaves its row numbers unnamed
        else:
            line = next(line for line, row in rows.items() if any(row[len(header) :]))
            raise ValueError(
                f"Line {line} of {path} has more fields than the header's {len(header)}. Name every column."
            )
    return table.reindex(columns=range(len(header)), fill_value="").set_axis(header, axis=1)
