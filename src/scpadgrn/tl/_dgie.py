"""DGIE: how much of the network's wiring involves a set of genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.columns import some
from .._data.gene_sets import GeneSets, match_sets
from .._data.options import Rng, as_seed, writable
from .._data.store import read_fit, write_result
from .._log import logger
from .._model.dgie import against_random_sets, set_sizes
from ..get import intervals
from ._sets import Sign, adjusted, called_links, check_n_random, named_sets, tidy


def dgie(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    sign: Sign = "all",
    n_random: int = 10_000,
    rng: Rng = 0,
    gene_symbols: str | None = None,
    key: str = "dgrn",
    copy: bool = False,
) -> AnnData | None:
    """Score how strongly gene sets are wired into each interval's network.

    DGIE (differentiation genes' interaction enrichment) is the number of called edges that touch a set, per gene of
    the set, over the number of all called edges per gene. Only genes with an edge in some interval count. A random
    set holding a share f of those genes scores about 2 − f, so read DGIE beside `expected` and `pvalue`.

    Parameters
    ----------
    adata
        Data after :func:`scpadgrn.tl.infer_network`.
    gene_sets
        One set (names, or a boolean mask over `var`), a mapping from names to sets, or the path of a ``.gmt`` file.
    sign
        Count `"all"` edges, or only the `"activating"` or `"repressing"` ones.
    n_random
        Random sets of each size. No p-value falls below 1 / (`n_random` + 1).
    rng
        Seed or generator for the random sets.
    gene_symbols
        The column of `var` that holds the names used in `gene_sets`.
    key
        The key of the fit.
    copy
        Return a copy instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with

    ``.uns[key]["dgie"]``
        The table of :func:`scpadgrn.get.dgie`, the sets' modelled genes, and the parameters.

    Examples
    --------
    >>> import scpadgrn as spg
    >>> adata = spg.datasets.simulate_cells()
    >>> spg.tl.infer_network(adata, "time")
    >>> spg.tl.dgie(adata, {"first": adata.var_names[:8]})
    >>> spg.get.dgie(adata)["n_found"].tolist()
    [8, 8, 8, 8, 8]
    """
    check_n_random(n_random)
    adata, seed = writable(adata, copy), as_seed(rng)
    fit = read_fit(adata, key)
    sets = match_sets(adata, fit.genes, named_sets(gene_sets), gene_symbols)
    links = called_links(fit, sign)
    rows = sets.table.assign(n_connected=set_sizes(links, sets.members))
    if len(isolated := rows.query("n_found > 0 and n_connected == 0")["gene_set"]):
        logger.warning(f"{len(isolated)} gene sets have no gene with an edge, and get NaN: {some(isolated)}.")

    columns = against_random_sets(links, sets.members, n_random, np.random.default_rng(seed))
    columns |= {"padj": adjusted(columns["pvalue"]), "trend_padj": adjusted(columns["trend_pvalue"])}
    table = tidy(rows, intervals(adata, key=key), columns | {"n_edges": links.n_edges})
    if ((table["pvalue"] <= 1 / (n_random + 1)) & (table["padj"] > 0.05)).any():
        logger.warning(
            f"Some sets beat all {n_random} random sets, which are too few to survive correction over {len(rows)} "
            f"sets. Pass n_random={20 * len(rows)} or more."
        )

    first = ["gene_set", "interval", "start", "end", "dgie", "expected", "expected_low", "expected_high", "pvalue"]
    row, gene = sets.members.nonzero()
    members = pd.DataFrame({"set": row, "gene": pd.Categorical.from_codes(gene, fit.genes.astype(object))})
    tables = {"scores": table[list(dict.fromkeys([*first, "padj", *columns, *table]))], "members": members}
    write_result(adata, key, "dgie", tables, {"sign": sign, "n_random": n_random, "seed": seed})
    return adata if copy else None
