"""The default call on the paper's three data sets: agreement with references, and prediction of a left-out time.

    python benchmarks/real_data.py ../shared/data

The folder holds the references real/*ESC_*.csv and genesets/trrust_*.csv.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from known import show

import scpadgrn as spg

REFERENCES = {
    "mesc_endoderm": ["real/mESC_chipseq", "real/mESC_lofgof", "genesets/trrust_mouse"],
    "mef_myocyte": ["genesets/trrust_mouse"],
    "hesc_endoderm": ["real/hESC_chipseq", "genesets/trrust_human"],
}
# Factors that many genes share within a time point, to be regressed out. Components stand in for the cell cycle,
# whose genes are not in these data.
FACTORS = {
    "as it is": lambda x, pseudotime: x[:, :0],
    "no depth": lambda x, pseudotime: np.column_stack([x.mean(axis=1), (x > 0).mean(axis=1)]),
    "no pseudotime": lambda x, pseudotime: pseudotime[:, None],
    "no 3 components": lambda x, pseudotime: np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0][:, :3],
}


def without(adata, factor):
    adata = adata.copy()
    for cells in adata.obs.groupby("time").indices.values():
        x = adata.X[cells]
        shared = factor(x, adata.obs["dpt_pseudotime"].to_numpy()[cells])
        shared = shared - shared.mean(axis=0)
        adata.X[cells] = x - shared @ np.linalg.lstsq(shared, x)[0]
    return adata


def agreement(name, adata, folder):
    references = {"TF-TF": (None, "genes")}
    references |= {Path(file).name: (folder / f"{file}.csv", "regulators") for file in REFERENCES[name]}
    fits = {label: spg.tl.infer_network(without(adata, f), "time", copy=True) for label, f in FACTORS.items()}
    fits["paper"] = spg.tl.infer_network(adata, "time", method="paper", copy=True)
    for label, (reference, among) in references.items():
        row = {"data": name, "reference": label}
        for variant, fitted in fits.items():
            spg.tl.evaluate(fitted, reference, among=among)
            table = spg.get.evaluation(fitted).query("interval == -1").set_index("metric")
            if variant == "as it is":
                row |= {
                    "confirmed": table.at["confirmed_edges", "value"],
                    "by chance": table.at["confirmed_edges", "chance"],
                }
                row |= {"AUROC": table.at["auroc", "value"], "chance": table.at["average_precision", "chance"]}
            row[variant] = table.at["average_precision", "value"]
        yield row


def left_out(name, adata):
    """The root mean square error of the genes' means. A step is scaled by its length, up to that of the fitted one."""
    means = adata.to_df().groupby(adata.obs["time"]).mean()
    times = means.index.to_numpy(float)
    for t in range(1, len(times)):
        fitted = spg.tl.infer_network(adata, "time", mask_obs=adata.obs["time"] != times[t], copy=True)
        interval, y = min(t - 1, len(times) - 3), means.iloc[t - 1].to_numpy()
        start, end = spg.get.intervals(fitted).loc[interval, ["start", "end"]]
        step = spg.get.stack(fitted)[interval] @ y + fitted.uns["dgrn"]["intercept"][interval]
        predictions = {"model": y + min(1, (times[t] - times[t - 1]) / (end - start)) * step, "no change": y}
        errors = {label: np.sqrt(np.mean((means.iloc[t] - p) ** 2)) for label, p in predictions.items()}
        yield {"data": name, "left out": "last" if t == len(times) - 1 else "inner", **errors}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    data = {name: getattr(spg.datasets, name)() for name in REFERENCES}
    show("Average precision", [row for item in data.items() for row in agreement(*item, folder)])
    errors = pd.DataFrame([row for item in data.items() for row in left_out(*item)])
    show("Error in a left-out time point", errors.groupby(["data", "left out"]).mean())
