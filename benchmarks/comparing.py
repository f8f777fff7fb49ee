"""Comparisons of two groups: against planted differences, and between random halves of real cells.

    python benchmarks/comparing.py ../shared/data

The folder holds scode/.
"""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from known import show

import scpadgrn as spg

SEEDS = range(10)
DESIGN = {"sample_key": "sample", "covariates": ["S_score", "G2M_score"]}
SETTINGS = {
    "100 cells": ({"n_cells": 100}, {}, {}),
    "300 cells": ({"n_cells": 300}, {}, {}),
    "2,000 cells": ({"n_cells": 2000}, {}, {}),
    "artefacts, declared": ({"n_cells": 2000, "artefacts": True}, {}, DESIGN),
    "artefacts, undeclared": ({"n_cells": 2000, "artefacts": True}, {}, {}),
    "artefacts in one group": ({"n_cells": 2000}, {"artefacts": True}, {}),
}
"""Options for the simulation of both groups, for that of the second alone, and for the fits."""


def compared(adata, first, **design):
    for key, cells in ("a", first), ("b", ~first):
        spg.tl.infer_network(adata, "time", mask_obs=cells, key_added=key, **design)
    spg.tl.compare_networks(adata, "a", "b")
    return spg.get.compare_networks(adata, key="a"), len(spg.get.compare_networks(adata, key="a", min_confidence=0))


def differences(both, one, design, n_changed, seed):
    first = spg.datasets.simulate_cells(rng=seed, **both)
    second = spg.datasets.simulate_cells(rng=seed, n_changed=n_changed, cell_rng=1000 + seed, **both, **one)
    adata = ad.concat({"a": first, "b": second}, label="group", index_unique="-")
    table, tested = compared(adata, adata.obs["group"] == "a", **design)
    planted = (first.varp["reference"] != second.varp["reference"]).toarray()
    pair = tuple(adata.var_names.get_indexer(table[end]) for end in ("target", "source"))
    reverse = (planted.T & ~planted)[pair].sum()
    return {"tested": tested, "listed": len(table), "planted": planted[pair].sum(), "planted, reversed": reverse}


def halves(adata, seed):
    table, tested = compared(adata, np.random.default_rng(seed).random(adata.n_obs) < 0.5)
    return {"listed": len(table), "tested": tested}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cache = parser.parse_args().folder / "scode"
    means = {
        (name, 2 * n_changed): pd.DataFrame([differences(*options, n_changed, seed) for seed in SEEDS]).mean()
        for name, options in SETTINGS.items()
        for n_changed in (0, 4)
    }
    show("Differences, by setting and edges planted", pd.DataFrame(means).T)
    sets = {
        name: getattr(spg.datasets, name)(cache_dir=cache) for name in ("mesc_endoderm", "mef_myocyte", "hesc_endoderm")
    }
    show("Random halves", {name: pd.DataFrame([halves(x, seed) for seed in SEEDS]).mean() for name, x in sets.items()})
