"""What later tools store beside a fit."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from ..options import own
from ..values import restored, storable
from .entry import check_key, kept_genes, owned, read_entry


def write_obsm(adata: AnnData, key: str, name: str, value: pd.DataFrame | np.ndarray) -> None:
    """Store `.obsm[f"{key}_{name}"]`, such as "dgrn_activity" for "activity". A new fit or new calls drop it."""
    field = f"{key}_{name}"
    check_key(adata, key, obsm=[field])
    entry = {**adata.uns[key], "obsm_keys": storable(sorted({*owned(adata, key, "obsm"), field}))}
    own(adata).obsm[field] = value
    adata.uns[key] = entry


def write_result(
    adata: AnnData, key: str, name: str, tables: dict[str, pd.DataFrame], params: dict, *, uses: Iterable[str] = ()
) -> None:
    """Store the result of `tl.<name>`. It is dropped when the fit, or one of the other keys that it `uses`, changes."""
    result = storable({**tables, "params": params, "n_genes": len(kept_genes(adata, key)[0]), "uses": [key, *uses]})
    own(adata).uns[key] = {**adata.uns[key], name: result}


def read_result(adata: AnnData, key: str, name: str) -> tuple[dict[str, pd.DataFrame], dict]:
    """The tables and parameters that `tl.<name>` stored."""
    result = read_entry(adata, key).get(name)
    if result is None:
        raise KeyError(f"No result of tl.{name} in .uns[{key!r}]. Run tl.{name}; a new fit or new calls drop it.")
    if (n_genes := len(kept_genes(adata, key)[0])) != result["n_genes"]:
        raise ValueError(
            f"The result of tl.{name} is stale: it came from {result['n_genes']} modelled genes, of which {n_genes} "
            f"are left. Run tl.{name} again, or refit with tl.infer_network."
        )
    tables = {label: item for label, item in result.items() if isinstance(item, pd.DataFrame)}
    return restored(tables), restored(result["params"])
