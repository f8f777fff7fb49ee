"""From a column of lineage barcodes to clones."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._model.course import TimeCourse
from .columns import column

NO_BARCODE = ("", "nan", "na", "none", "-1", "-1.0", "unassigned", "unknown")


def read_clones(adata: AnnData, course: TimeCourse, key: str) -> np.ndarray:
    """Each cell's clone, numbered by name, or −1."""
    codes, barcodes = pd.factorize(column(adata, "obs", key))
    names = pd.Index(barcodes).astype(str)
    numbers = np.where(names.str.strip().str.lower().isin(NO_BARCODE), -1, pd.factorize(names, sort=True)[0])
    clones = np.append(numbers, -1)[codes]
    seen = np.concatenate([np.unique(clones[cells]) for cells in course.cells])
    if np.bincount(seen[seen >= 0], minlength=1).max() < 2:
        raise ValueError(
            f"No barcode in obs[{key!r}] is seen at two times, so none links a time point to another. If the names "
            "carry a sample's prefix, strip it; otherwise leave clone_key= out."
        )
    return clones
