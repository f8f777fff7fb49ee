"""The default call on sets with known networks: ranking, calls, shuffled data, and what each part adds.

python benchmarks/accuracy.py FOLDER [--ablation]
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from known import as_matrix, fit, pooled, precision, read_sets, shares, show
from sklearn.metrics import roc_auc_score

import scpadgrn as spg
from scpadgrn._model.transport import intervals, link, orient, system, targets

ABLATIONS = {
    "the whole method": nullcontext(),
    "links by distance alone": patch.object(link, "GAIN", 0.0),
    "one round of orienting": patch.object(orient, "ROUNDS", 1),
    "no competition with the reverse edge": patch.object(link, "RECIPROCITY", 0.0),
    "no shifts of the means": patch.object(system, "TREND_WEIGHT", 0.0),
    "shifts at full weight, however many move": patch.object(system, "MOVING_REGULATORS", 10**6),
    "no weights from partial correlation": patch.object(system, "PARTIAL_POWER", 0.0),
    "no borrowing between times": patch.object(system, "BORROWING", 0.0),
    "no allowance for stray cells": patch.object(system, "STRAY_CELLS", 0),
    "no discount for a discordant sign": patch.object(targets, "DISCORD", 1.0),
    "no relief for pooled edges in A(t)": patch.object(targets, "RELIEF", 0.0),
}


def partial_correlation(x):
    inverse = np.linalg.inv(np.nan_to_num(np.corrcoef(x.T)) + 0.05 * np.eye(x.shape[1]))
    return inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))


def over_time(case, adata):
    """For a rewiring set: the mean precision of the intervals, and the AUROC of gained against lost edges."""
    if "reference_0" not in case.varp:
        return {}
    groups = spg.get.edges(adata, called=False).groupby("interval")
    scores = np.stack([as_matrix(edges, case.var_names) for _, edges in groups])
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
        **over_time(case, adata),
    }


def _static(case, adata):
    called = shares(case, pooled(adata, "weight", called=True) != 0)
    return {"static": precision(case, pooled(adata)), "precision": called[0], "recall": called[1]}


def simulated(**options):
    case = spg.datasets.simulate_cells(**options)
    case.varp = {"reference": case.varp["reference"].toarray(), "scored": ~np.eye(case.n_vars, dtype=bool)}
    return case


def shortcuts():
    """1,200 genes, with and without the shortcuts for large blocks."""
    rows = {}
    for n_cells in 100, 1000:
        case = simulated(n_genes=1200, n_cells=n_cells)
        row = {"default": precision(case, pooled(fit(case)))}
        with (
            patch.multiple(orient, MAX_RELINKED=np.inf, ROUND_COST=10**15),
            patch.object(intervals, "MANY_GENES", np.inf),
        ):
            rows[f"{n_cells} cells a time"] = row | {"no shortcuts": precision(case, pooled(fit(case)))}
    return rows


def ablate(sets):
    many_genes = simulated(n_genes=500, n_cells=100, times=range(4))
    rows = {}
    for name, change in ABLATIONS.items():
        with change:
            fits = [(case, fit(case)) for _, case in sets]
            extra = precision(many_genes, pooled(fit(many_genes)))
        table = pd.DataFrame([over_time(*pair) or _static(*pair) for pair in fits])
        rows[name] = {**table.mean(), "500 genes, 400 cells": extra}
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
