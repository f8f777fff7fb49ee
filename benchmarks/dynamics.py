"""Velocities, clones, couplings and fate weights on simulated droplet data, beside the fit without them.

    python benchmarks/dynamics.py

It needs the extra `dynamics`, for the real scVelo, moscot and CellRank.
"""

import warnings
from itertools import pairwise

import cellrank as cr
import numpy as np
import pandas as pd
import scanpy as sc
import scvelo as scv
from known import pooled, show
from moscot.problems.time import TemporalProblem
from scipy import sparse
from sklearn.metrics import average_precision_score

import scpadgrn as spg

DROPLETS = {"n_genes": 100, "n_cells": 1000, "mean_count": 2, "unspliced": True, "barcoded": 1 / 3}
COURSES = {
    "changing": {},
    "steady": {"steady_state": True},
    "artefacts": {"artefacts": True},
    "200 cells": {"n_cells": 200},
    "20 regulators": {"n_regulators": 20},
    "unwired": {"wired": False, "artefacts": True},
}
SEEDS = range(10, 13)


def with_scvelo(adata):
    """A copy with scVelo's deterministic velocities, and its dynamical ones for the genes that it selects."""
    found = adata.copy()
    for name in ("spliced", "unspliced"):
        found.layers[name] = found.layers[name] / found.obs["size_factor"].to_numpy()[:, None]
    sc.pp.pca(found, n_comps=30)
    sc.pp.neighbors(found, n_neighbors=30)
    scv.pp.moments(found, n_pcs=None, n_neighbors=None)
    scv.tl.velocity(found, mode="deterministic")
    scv.tl.recover_dynamics(found, n_jobs=1, show_progress_bar=False)
    scv.tl.velocity(found, mode="dynamical", vkey="dynamical")
    return found


def clone_matrices(adata):
    """Couplings that join the sisters of neighbouring times, with the same mass for each clone of a size."""
    members = sparse.csr_array(pd.get_dummies(adata.obs["clone"], dtype=float))
    by_time = [members[cells] for cells in adata.obs.groupby("time").indices.values()]
    by_time = [cells / np.sqrt(np.maximum(cells.sum(axis=0), 1)) for cells in by_time]
    return [earlier @ later.T for earlier, later in pairwise(by_time)]


def sources(adata):
    """For each source, the data and the options."""
    order, real = np.random.default_rng(0).permutation(adata.n_obs), with_scvelo(adata)
    adata.layers["shuffled"], adata.obs["shuffled"] = adata.layers["velocity"][order], adata.obs["clone"].array[order]
    adata.layers["smoothed"] = real.layers["velocity"]
    adata.layers["Mu alone"] = real.layers["Mu"]
    real.obs["day"] = real.obs["time"].astype("category")
    problem = TemporalProblem(real).prepare("day", joint_attr="X_pca").solve(epsilon=0.05, tau_a=0.95)
    return {
        "none": (adata, {}),
        "velocity, unsmoothed": (adata, {"velocity_key": "velocity"}),
        "scVelo, deterministic": (real, {"velocity_key": "velocity"}),
        "scVelo, dynamical": (real, {"velocity_key": "dynamical"}),
        "scVelo, its layer alone": (adata, {"velocity_key": "smoothed"}),
        "smoothed unspliced counts": (adata, {"velocity_key": "Mu alone"}),
        "clones": (adata, {"clone_key": "clone"}),
        "velocity and clones": (adata, {"velocity_key": "velocity", "clone_key": "clone"}),
        "couplings from clones": (adata, {"couplings": clone_matrices(adata)}),
        "moscot": (real, {"couplings": problem}),
        "shuffled velocity": (adata, {"velocity_key": "shuffled"}),
        "shuffled clones": (adata, {"clone_key": "shuffled"}),
    }


def scored(adata, **options):
    if "sample" in adata.obs:
        options |= {"sample_key": "sample", "covariates": ["S_score", "G2M_score"]}
    spg.tl.infer_network(adata, "time", regulators="regulator", **options)
    true, called = adata.varp["reference"].toarray() != 0, pooled(adata, called=True) != 0
    found = {"calls": called.sum(), "true calls": (called & true).sum()}
    found["weight"] = sum(value for name, value in adata.uns["dgrn"]["params"].items() if name.endswith("_weight"))
    if true.any():
        pairs = ~np.eye(adata.n_vars, dtype=bool) & adata.var["regulator"].to_numpy()
        direction = pooled(adata, "direction")[true & ~true.T]
        found["average precision"] = average_precision_score(true[pairs], pooled(adata)[pairs])
        found |= {"sure and right": np.mean(direction > 0.9), "sure and wrong": np.mean(direction < 0.1)}
    return found


def fate_weights(seed):
    """Two lineages with unrelated networks: the average precision for the first one's."""
    first, second = (spg.datasets.simulate_cells(n_cells=500, mean_count=5, rng=seed + 100 * i) for i in range(2))
    both = sc.concat([first, second], label="lineage", index_unique="-")
    both.var["regulator"], both.varp["reference"] = True, first.varp["reference"]
    sc.pp.pca(both, n_comps=20)
    sc.pp.neighbors(both)
    kernel = cr.kernels.PseudotimeKernel(both, "dpt_pseudotime").compute_transition_matrix(show_progress_bar=False)
    estimator, last = cr.estimators.GPCCA(kernel), both.obs.nlargest(60, "dpt_pseudotime")
    estimator.set_terminal_states({name: list(cells.index) for name, cells in last.groupby("lineage", observed=True)})
    estimator.compute_fate_probabilities(use_petsc=False, solver="direct", show_progress_bar=False)
    both.obs["fate"] = estimator.fate_probabilities["0"].X.ravel()
    cases = {
        "all cells": {},
        "CellRank": {"weight_key": "fate"},
        "true lineage": {"mask_obs": both.obs["lineage"] == "0"},
    }
    return {name: scored(both, **options)["average precision"] for name, options in cases.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    scv.settings.verbosity = cr.settings.verbosity = 0
    rows = [
        {"course": course, "source": name} | scored(data, **options)
        for course, setting in COURSES.items()
        for seed in SEEDS
        for name, (data, options) in sources(spg.datasets.simulate_cells(**DROPLETS | setting, rng=seed)).items()
    ]
    table = pd.DataFrame(rows)
    for measure in table.columns[2:]:
        show(measure, table.pivot_table(measure, "source", "course").reindex(table["source"].unique()))
    show("average precision for one of two lineages", pd.DataFrame(map(fate_weights, SEEDS)).mean())
