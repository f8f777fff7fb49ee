"""What each part of the default method adds, on real cells, on droplets and on clean simulations.

    python benchmarks/ablation.py REAL SIMULATED

The folders are those of real_data.py and accuracy.py.
"""

import argparse
from dataclasses import replace

import droplets
import numpy as np
import pandas as pd
from known import precision, read_sets, shares, show
from real_data import aurocs, read_cases

from scpadgrn._data.course import read_course
from scpadgrn._data.design import read_design
from scpadgrn._model.transport.fit import fit_transport
from scpadgrn._model.transport.settings import Settings
from scpadgrn._parallel import workers

WITHOUT = {
    "nothing": Settings(),
    "shared programmes": Settings(programme_score=0),
    "the target's variability": Settings(variability_power=0),
    "the test's say in the score": Settings(unsupported=1),
    "clipping and the cells' weights": Settings(clip=1e3, prior_genes=1e12),
    "hidden factors": Settings(max_factors=0),
    "hidden factors and depth": Settings(max_factors=0, min_level_genes=10**9),
    "sparing regulons": Settings(regulon_breadth=0),
    "sparing the course's own direction": Settings(trend_breadth=0),
    "the covariates' error": Settings(covariate_error=0),
    "the rule for direct pairs": Settings(direct_share=0),
    "orienting rounds": Settings(rounds=0),
    "shifts of the means": Settings(trend_weight=0),
    "partial correlations": Settings(partial_power=0),
}


def fit(case, settings, **options):
    """Scores and calls, with targets in rows. No public function takes `settings`."""
    course = read_course(case, "time", regulators="regulator" if "regulator" in case.var else None)
    course = replace(course, design=read_design(case, course, **options))
    tuned = dict.fromkeys(["prior", "n_clusters", "alpha", "beta"])
    with workers() as pool:
        network = fit_transport(course, **tuned, readers=pool, pool=pool, settings=settings).network
    genes, found = case.var_names.get_indexer(course.genes), np.zeros((2, case.n_vars, case.n_vars))
    found[:, genes[network.target], genes[network.source]] = network.pooled_score, network.called.any(axis=0)
    return found[0], found[1] > 0


def score(settings, real, wired, unwired, clean):
    on_real = [(case, *fit(case, settings)) for case in real]
    on_wired = [(case, *fit(case, settings, **droplets.OPTIONS)) for case in wired]
    true, found = np.nanmean([shares(case, called) for case, _, called in on_wired], axis=0)
    return {
        "real: AUROC": np.mean([area for case, scores, _ in on_real for area in aurocs(case, scores).values()]),
        "real: median calls": np.median([called.sum() for *_, called in on_real]),
        "droplets": np.mean([precision(case, scores) for case, scores, _ in on_wired]),
        "precision": true,
        "recall": found,
        "unwired": np.mean([fit(case, settings, **droplets.OPTIONS)[1].sum() for case in unwired]),
        "clean": np.mean([precision(case, fit(case, settings)[0]) for case in clean]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real")
    parser.add_argument("simulated")
    args, design = parser.parse_args(), droplets.DESIGNS["40 regulators"]
    twins = ([droplets.simulate(design, seed, wired) for seed in (21, 22, 23)] for wired in (True, False))
    clean = [case for _, case in read_sets(args.simulated) if "reference_0" not in case.varp]
    data = read_cases(args.real).values(), *twins, clean
    show("Without each part", pd.DataFrame({name: score(settings, *data) for name, settings in WITHOUT.items()}).T)
