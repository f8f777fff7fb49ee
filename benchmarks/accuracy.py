"""The default call on sets with known networks: ranking, calls, shuffled data, and what each part adds.

python benchmarks/accuracy.py FOLDER [--ablation]
"""

import argparse

import numpy as np
import pandas as pd
from known import as_matrix, fit, pooled, precision, read_sets, shares, show
from sklearn.metrics import roc_auc_score

import scpadgrn as spg
from scpadgrn._data.course import read_course
from scpadgrn._model.transport.fit import fit_transport
from scpadgrn._model.transport.settings import Settings
from scpadgrn._parallel import workers

ABLATIONS = {
    "the whole method": Settings(),
    "coupling by distance alone": Settings(gain=0),
    "one round of orienting": Settings(rounds=1),
    "no competition with the reverse edge": Settings(reciprocity=0),
    "no shifts of the means": Settings(trend_weight=0),
    "shifts at full weight, however many move": Settings(moving_regulators=10**6),
    "no weights from partial correlation": Settings(partial_power=0),
    "no borrowing between times": Settings(borrowing=0),
    "no allowance for stray cells": Settings(stray_cells=0),
    "no discount for a discordant sign": Settings(discord=1),
    "no adaptive weights in A(t)": Settings(adaptivity=0),
}
NO_SHORTCUTS = Settings(max_recoupled=10**6, round_cost=10**15, many_genes=10**6)


def partial_correlation(x):
    inverse = np.linalg.inv(np.nan_to_num(np.corrcoef(x.T)) + 0.05 * np.eye(x.shape[1]))
    return inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))


def over_time(case, scores):
    """For a rewiring set: the mean precision of the intervals, and the AUROC of gained against lost edges."""
    if "reference_0" not in case.varp:
        return {}
    truths = np.stack([case.varp[f"reference_{t}"] != 0 for t in range(len(scores))])
    changed, late = truths[0] != truths[-1], (truths == truths[-1]).all(axis=(1, 2))
    rise = scores[late].mean(axis=0) - scores[~late].mean(axis=0)
    return {
        "per interval": np.mean([precision(case, score, f"reference_{t}") for t, score in enumerate(scores)]),
        "gained vs lost": roc_auc_score(truths[-1][changed], rise[changed]),
    }


def score(case):
    adata = fit(case)
    weight, truth = pooled(adata, "weight", called=True), case.varp["reference"] != 0
    sign = np.sign(case.varp.get("sign", case.varp.get("reference_0", np.zeros(truth.shape))))
    judged = (weight != 0) & (sign != 0)
    intervals = spg.get.edges(adata, called=False).groupby("interval")
    shuffled = fit(case, np.random.default_rng(0).permuted(case.X, axis=0))
    return {
        "ours": precision(case, pooled(adata)),
        "paper": precision(case, pooled(fit(case, method="paper"))),
        "partial corr": precision(case, partial_correlation(case.X)),
        "chance": truth[case.varp["scored"]].mean(),
        **dict(zip(["precision", "recall"], shares(case, weight != 0), strict=True)),
        "signs": (np.sign(weight) == sign)[judged].mean() if judged.any() else np.nan,
        "shuffled calls": len(spg.get.edges(shuffled, pooled=True)),
        "pairs": case.n_vars * (case.n_vars - 1),
        **over_time(case, np.stack([as_matrix(edges, case.var_names) for _, edges in intervals])),
    }


def score_variant(case, settings):
    """The default method with other settings, which no public function takes."""
    course, tuned = read_course(case, "time"), dict.fromkeys(["prior", "n_clusters", "alpha", "beta"])
    with workers() as pool:
        network = fit_transport(course, **tuned, seed=0, readers=pool, pool=pool, settings=settings).network
    genes = case.var_names.get_indexer(course.genes)

    def dense(values):
        matrices = np.zeros((*values.shape[:-1], case.n_vars, case.n_vars), values.dtype)
        matrices[..., genes[network.target], genes[network.source]] = values
        return matrices

    called = shares(case, dense(network.called.any(axis=0)))
    static = {"static": precision(case, dense(network.pooled_score)), "precision": called[0], "recall": called[1]}
    return over_time(case, dense(network.score)) or static


def simulated(**options):
    case = spg.datasets.simulate_cells(**options)
    case.varp = {"reference": case.varp["reference"].toarray(), "scored": ~np.eye(case.n_vars, dtype=bool)}
    return case


def shortcuts():
    """1,200 genes, with and without the shortcuts for large blocks."""
    rows = {}
    for n_cells in 100, 1000:
        case = simulated(n_genes=1200, n_cells=n_cells)
        rows[f"{n_cells} cells a time"] = {
            "default": score_variant(case, Settings())["static"],
            "no shortcuts": score_variant(case, NO_SHORTCUTS)["static"],
        }
    return rows


def ablate(sets):
    many_genes = simulated(n_genes=500, n_cells=100, times=range(4))
    rows = {}
    for name, settings in ABLATIONS.items():
        table = pd.DataFrame([score_variant(case, settings) for _, case in sets])
        rows[name] = {**table.mean(), "500 genes, 400 cells": score_variant(many_genes, settings)["static"]}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--ablation", action="store_true")
    args = parser.parse_args()
    sets = read_sets(args.folder)
    table = pd.DataFrame([score(case) for _, case in sets], [family for family, _ in sets])
    families = table.drop(columns=["shuffled calls", "pairs"]).groupby(level=0).mean()
    families.loc["mean of the static"] = families[families["per interval"].isna()].mean()
    show("Average precision, and the called edges", families)
    calls = table["shuffled calls"]
    print(
        f"Shuffled: {calls.sum()} calls among {table['pairs'].sum()} pairs, in {(calls > 0).sum()} of {len(sets)} sets"
    )
    if args.ablation:
        show("Average precision without each part", ablate(sets))
        show("Average precision on 1,200 genes", shortcuts())
