import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import scpadgrn as spg


def cells(values):
    return AnnData(obs=pd.DataFrame({"dpt_pseudotime": values}).rename(index=str))


def test_bins_are_equal_and_labelled_by_their_median():
    values = np.random.default_rng(0).permutation(np.arange(15.0) ** 2)
    adata = cells(values)
    binned = spg.pp.bin_time(adata, n_bins=3, copy=True)
    assert binned.obs["time_bin"].tolist() == np.select([values < 25, values < 100], [4, 49], 144).tolist()
    assert "time_bin" not in adata.obs


def test_ties_share_a_bin_and_empty_none():
    adata = cells([0] * 20 + [1, 2, 3, 4, 5, 6])
    spg.pp.bin_time(adata, n_bins=3)
    assert adata.obs["time_bin"].tolist() == [0] * 20 + [2] * 3 + [5] * 3


def test_timedeltas_become_hours():
    adata = cells(pd.to_timedelta([1, 2, 3, 4], unit="D"))
    spg.pp.bin_time(adata, n_bins=2)
    assert adata.obs["time_bin"].tolist() == [36, 36, 84, 84]


def test_disconnected_cells_must_be_masked():
    adata = cells([0, 1, 2, 3, np.inf])
    with pytest.raises(ValueError, match=r"infinite for 1 .*mask_obs"):
        spg.pp.bin_time(adata, n_bins=2)
    with pytest.raises(ValueError, match="from 2 to 2"):
        spg.pp.bin_time(adata[:4])
    spg.pp.bin_time(adata, n_bins=2, mask_obs=np.isfinite(adata.obs["dpt_pseudotime"]))
    np.testing.assert_array_equal(adata.obs["time_bin"], [0.5, 0.5, 2.5, 2.5, np.nan])
