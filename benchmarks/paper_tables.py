"""Tables 1 and 2 of the paper for all three solvers, and the two tuning criteria compared.

python benchmarks/paper_tables.py
"""

from itertools import product
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import scpadgrn as spg

# (genes, clusters, noise): the published error and AUC in each interval, for the better of the paper's two solvers
PAPER = {
    (300, 300, 0): ([2.000, 3.420, 4.815, 6.270], [0.998, 1, 1, 1]),
    (300, 300, 0.01): ([8.595, 16.626, 18.136, 23.125], [0.998, 1, 1, 1]),
    (300, 300, 0.02): ([16.402, 37.052, 41.270, 38.369], [0.998, 1, 1, 1]),
    (300, 300, 0.05): ([53.181, 81.860, 69.184, 71.881], [0.994, 0.985, 0.992, 0.990]),
    (500, 500, 0): ([3.486, 4.881, 7.242, 9.316], [0.999, 1, 1, 1]),
    (500, 500, 0.01): ([9.877, 25.187, 33.494, 41.693], [0.999, 1, 1, 1]),
    (500, 500, 0.02): ([37.212, 45.196, 68.250, 83.788], [0.998, 1, 1, 0.999]),
    (500, 500, 0.05): ([64.804, 70.041, 130.689, 158.855], [0.995, 1, 0.988, 0.972]),
    (200, 200, 0): ([1.533, 1.828, 2.996, 4.171], [1, 1, 1, 1]),
    (200, 160, 0): ([8.990, 8.627, 8.852, 9.023], [1, 1, 1, 1]),
    (200, 120, 0): ([12.748, 12.541, 12.573, 12.523], [1, 1, 1, 1]),
    (200, 80, 0): ([15.460, 15.614, 15.329, 15.408], [0.995, 0.998, 0.997, 0.999]),
    (200, 40, 0): ([17.658, 17.777, 17.812, 17.784], [0.970, 0.979, 0.984, 0.984]),
}


def recovery(networks: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Each interval's ‖Â − A‖_F, and the AUC of |Â| to the paper's three decimals."""
    auc = [roc_auc_score(true.ravel(), np.abs(found).ravel()) for found, true in zip(networks, truth, strict=True)]
    return {"error": np.linalg.norm(networks - truth, axis=(1, 2)), "auc": np.round(auc, 3)}


def tables() -> pd.DataFrame:
    """One row for each case, solver and interval. All solvers use the penalties tuned by the default criterion."""
    parts = []
    for (genes, clusters, noise), (error, auc) in PAPER.items():
        Y, truth = spg.datasets.simulate_clusters(genes, n_clusters=clusters, noise=noise)
        case = {"genes": genes, "clusters": clusters, "noise": noise, "interval": range(len(truth))}
        parts.append(case | {"solver": "paper", "error": error, "auc": auc})
        tuned = spg.solve(Y)
        for solver in "exact", "padmm", "admm":
            start = perf_counter()
            found = spg.solve(Y, alpha=tuned.alpha, beta=tuned.beta, solver=solver)
            cost = {"solver": solver, "seconds": perf_counter() - start, "n_iter": found.n_iter}
            parts.append(case | cost | recovery(found.networks, truth))
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def criteria() -> pd.DataFrame:
    """Mean recovery of 60-gene networks under each tuning criterion, over three seeds."""
    rows = []
    for clusters, noise, seed, criterion in product((30, 60), (0.01, 0.05), range(3), ("cv", "bic")):
        Y, truth = spg.datasets.simulate_clusters(60, n_clusters=clusters, noise=noise, density=0.03, rng=seed)
        found = recovery(spg.solve(Y, criterion=criterion).networks, truth)
        rows.append((clusters, noise, criterion, found["error"].mean(), found["auc"].mean()))
    table = pd.DataFrame(rows, columns=["clusters", "noise", "criterion", "error", "auc"])
    return table.pivot_table(index=["clusters", "noise"], columns="criterion")


if __name__ == "__main__":
    print(criteria().round(3), end="\n\n")
    result = tables().set_index(["genes", "clusters", "noise", "solver", "interval"])
    print(result.unstack(sort=False).round(3).to_string(), end="\n\n")
    ours, paper = (result.xs(solver, level="solver") for solver in ("exact", "paper"))
    print(f"Largest error of the exact solver, as a share of the paper's: {(ours.error / paper.error).max():.2f}")
    print(f"Intervals with an AUC below the paper's: {(ours.auc < paper.auc).sum()} of {len(ours)}")
