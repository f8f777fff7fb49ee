"""A tool's stored table."""

import pandas as pd
from anndata import AnnData

from .._data.store import read_result


def read_table(adata: AnnData, key: str, tool: str, name: str) -> pd.DataFrame:
    """With the tool's parameters in `attrs`."""
    tables, params = read_result(adata, key, tool)
    # pandas compares attrs when it joins tables, which fails on arrays.
    tables[name].attrs = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in params.items()}
    return tables[name]
