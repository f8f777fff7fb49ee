"""What is refused: problems that are too large, and values that are missing or not on a log scale."""

import numpy as np
import pandas as pd

from .scan import Scan

MAX_REGULATORS = 5_000
MAX_PAIRS = 60_000_000
USUAL_TIMES = 10  # with more time points, MAX_PAIRS shrinks in proportion
MAX_LOG_VALUE = 30  # log2 of a billion


def check_size(n_regulators: int, n_genes: int, n_times: int) -> None:
    """Refuse a problem past the size limit."""
    most_pairs = MAX_PAIRS * USUAL_TIMES // max(n_times, USUAL_TIMES)
    if n_regulators > MAX_REGULATORS or n_regulators * n_genes > most_pairs:
        raise ValueError(
            f"{n_genes:,} genes with {n_regulators:,} regulators make {n_regulators * n_genes:,} pairs; the limit is "
            f"{MAX_REGULATORS:,} regulators and, at {n_times} time points, {most_pairs:,} pairs. Model fewer genes "
            "with mask_var= (sc.pp.highly_variable_genes sets the default mask), or name the transcription factors "
            "with regulators=."
        )


def check_values(found: Scan, labels: np.ndarray, genes: pd.Index, layer: str | None, *, check_log: bool) -> None:
    """Refuse values that are not finite and, if `check_log`, values that are plainly not on a log scale."""
    name, argument = ("adata.X", "") if layer is None else (f"adata.layers[{layer!r}]", f", layer={layer!r}")
    if found.tally["non_finite"]:
        raise ValueError(
            f"{name} has {found.tally['non_finite']} NaN or infinite values, in {found.tally['non_finite_cells']} "
            "cells. Replace them (np.nan_to_num), or leave their cells or genes out with mask_obs= or mask_var=."
        )
    if check_log and (problem := _not_logged(found)):
        raise ValueError(
            f"{name} is not on a log scale: {problem}. Run\n"
            f"    sc.pp.normalize_total(adata{argument})  # not needed for FPKM, TPM or normalised counts\n"
            f"    sc.pp.log1p(adata{argument})\n"
            "or name a log-scale layer with layer=. To go on regardless, pass check_log=False."
        )


def _not_logged(found: Scan) -> str | None:
    tally = found.tally
    signed, highest = tally["lowest"] < 0, tally["highest"]
    if not signed and highest > 0 and not tally["fractional"]:
        return f"all values are whole numbers, up to {highest:.0f}, like raw counts"
    spread = np.sqrt(found.variances.mean(0).max())
    if highest > MAX_LOG_VALUE and spread > (20 if signed else 3):  # z-scores can be high, but spread little
        return f"values reach {highest:.0f}, and logarithms stay under {MAX_LOG_VALUE}"
    if not signed and tally["multiples"] > max(0.6 * tally["above_unit"], 20):
        share = tally["multiples"] / tally["above_unit"]
        return f"{share:.0%} of values are whole multiples of their cell's smallest, like normalised counts"
    return None
