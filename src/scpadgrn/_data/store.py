"""The stored format: what `.uns`, `.varp`, `.obs` and `.obsm` hold under a key. docs/format.md describes it."""

from collections.abc import Iterable, Mapping
from colorsys import hls_to_rgb

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._model.calls import default_rule
from .._model.network import Network, pair_codes
from .fit import Fit
from .genes import unique_names
from .options import own
from .values import loaded, restored, storable

FORMAT_VERSION = 2


def check_key(adata: AnnData, key: str, **fields: Iterable[str]) -> None:
    """Refuse a key that a file cannot hold, or that would overwrite a field that no fit under it wrote.

    `fields` are the names to be written, by slot, such as `obsm=["dgrn_activity"]`. A tool calls this before its work.
    """
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"The key must be a non-empty string without '/', which h5ad and zarr forbid; got {key!r}.")
    for slot, names in ({"uns": [key], "obs": [f"{key}_cluster"]} | fields).items():
        for name in names:
            if name in getattr(adata, slot) and name not in _owned(adata, key, slot):
                raise ValueError(
                    f"adata.{slot}[{name!r}] would be overwritten, and no fit under {key!r} is on record as having "
                    f"written it. Fit under another key_added=, rename the field, or run del adata.{slot}[{name!r}]."
                )


def varp_keys(key: str, n_intervals: int) -> list[str]:
    """Where a fit stores A(t)."""
    return [f"{key}_{interval}" for interval in range(n_intervals)]


def write_clusters(
    adata: AnnData,
    key: str,
    cell_clusters: np.ndarray,
    *,
    genes: pd.Index,
    labels: np.ndarray,
    times: np.ndarray,
    means: list[np.ndarray],
    sizes: list[np.ndarray],
    params: dict,
    cells: list[np.ndarray] | None = None,
) -> None:
    """Replace everything under `key` by a clustering.

    `cell_clusters` covers all of obs, and numbers each time's clusters from 0. `cells` are each time's positions in
    obs; by default, obs is in order of time.
    """
    check_key(adata, key)
    entry = storable({"format_version": FORMAT_VERSION, "params": params, "genes": genes})
    entry |= storable({"obs_keys": [f"{key}_cluster"]})
    entry |= storable({"labels": labels, "times": times})
    entry["clusters"] = {
        "means": np.hstack(means),
        "sizes": np.concatenate(sizes),
        "per_time": np.array([len(size) for size in sizes]),
    }
    column = _cluster_column(cell_clusters, cells, labels, sizes)
    _drop_fields(own(adata), key, "varp")
    _drop_dependents(adata, key)
    adata.obs[f"{key}_cluster"], adata.uns[key] = column, entry
    adata.uns[f"{key}_cluster_colors"] = _cluster_colours([len(size) for size in sizes])


def write_fit(
    adata: AnnData, key: str, fit: Fit, cell_clusters: np.ndarray, cells: list[np.ndarray] | None = None
) -> None:
    """Replace everything under `key` by a fit, whose genes may be in any order. See `write_clusters` for the cells."""
    columns = adata.var_names.get_indexer(fit.genes)
    fit, columns = fit.select(np.argsort(columns)), np.sort(columns).astype(np.int32)
    network, matrices = fit.network, {}
    for interval, name in enumerate(varp_keys(key, network.n_intervals)):
        a = network.matrix(interval).tocoo()
        entries = (a.data, (columns[a.row], columns[a.col]))
        matrices[name] = sparse.csr_matrix(entries, shape=(adata.n_vars, adata.n_vars))
    check_key(adata, key, varp=matrices)
    entry = storable({name: getattr(fit, name) for name in ("regulators", "intercept", "convergence", "tuning")})
    entry |= storable({"varp_keys": list(matrices), "calls": default_rule(fit.params)})
    stored = ("source", "target", "score", "pooled_score", "supported", "called")
    entry["pairs"] = {name: getattr(network, name) for name in stored} | network.evidence
    entry["totals"] = _totals(network)
    write_clusters(
        adata,
        key,
        cell_clusters,
        genes=fit.genes,
        labels=fit.labels,
        times=fit.times,
        means=fit.clusters,
        sizes=fit.cluster_sizes,
        params=fit.params,
        cells=cells,
    )
    adata.varp.update(matrices)
    adata.uns[key] |= entry


def read_entry(adata: AnnData, key: str, *, fitted: bool = True) -> Mapping:
    """`.uns[key]` as it stands; not to be changed."""
    entry = adata.uns.get(key, {})
    if not _is_entry(entry) or (fitted and "pairs" not in entry):
        others = [name for name, other in adata.uns.items() if _is_entry(other) and "pairs" in other]
        tool = "tl.infer_network" if fitted else "tl.cluster_cells or tl.infer_network"
        hint = f", or pass one of the keys {others}" if others else ""
        raise KeyError(f"No {'network' if fitted else 'clusters'} in .uns[{key!r}]. Run {tool} first{hint}.")
    if entry["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f".uns[{key!r}] has format {entry['format_version']}, and this version reads up to {FORMAT_VERSION}. "
            "Upgrade scpadgrn."
        )
    return loaded(entry)


def kept_genes(adata: AnnData, key: str) -> tuple[np.ndarray, np.ndarray]:
    """The modelled genes that are still there, in var order: their positions among the stored genes and in var."""
    genes = read_entry(adata, key, fitted=False)["genes"]
    positions = pd.Index(restored(genes)).get_indexer(unique_names(adata))
    columns = np.flatnonzero(positions >= 0)
    if not len(columns):
        raise ValueError(
            f"None of the {len(genes)} genes modelled under {key!r} is in var_names: they were dropped or renamed. "
            "Refit with tl.infer_network."
        )
    return positions[columns], columns


def read_clusters(entry: Mapping) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each time's cluster means, over all stored genes, and cluster sizes."""
    clusters = entry["clusters"]
    cuts = np.cumsum(clusters["per_time"])[:-1]
    return np.split(clusters["means"], cuts, axis=1), np.split(clusters["sizes"], cuts)


def read_fit(adata: AnnData, key: str) -> Fit:
    """The fit among the modelled genes that are still in `adata`, in var order. Its arrays are not to be changed."""
    entry = read_entry(adata, key)
    positions, columns = kept_genes(adata, key)
    means, sizes = read_clusters(entry)
    blank = np.zeros(entry["pairs"]["score"].shape), np.zeros(entry["intercept"].shape)
    small = ("regulators", "labels", "times", "intercept", "params", "convergence", "tuning")
    fit = Fit(
        genes=pd.Index(restored(entry["genes"])),
        network=Network(weight=blank[0], diagonal=blank[1], **entry["pairs"]),
        clusters=means,
        cluster_sizes=sizes,
        **{name: restored(entry[name]) for name in small},
    )
    _fill_weights(fit.network, adata, entry, positions, columns)
    return fit if np.array_equal(positions, np.arange(len(fit.genes))) else fit.select(positions)


def write_calls(adata: AnnData, key: str, fit: Fit, called: np.ndarray, rule: dict) -> None:
    """Put new calls in force on the pairs of `fit`, and drop the results that came from the old ones."""
    entry = read_entry(adata, key)
    positions, _ = kept_genes(adata, key)
    stored = pair_codes(entry["pairs"]["source"], entry["pairs"]["target"])
    kept = pair_codes(positions[fit.network.source], positions[fit.network.target])
    calls = np.zeros_like(entry["pairs"]["called"])
    calls[:, np.searchsorted(stored, kept)] = called
    _drop_dependents(own(adata), key)
    entry = {name: item for name, item in entry.items() if not _is_result(item) and name != "obsm_keys"}
    adata.uns[key] = entry | {"pairs": {**entry["pairs"], "called": calls}, "calls": storable(rule)}


def write_obsm(adata: AnnData, key: str, name: str, value: pd.DataFrame | np.ndarray) -> None:
    """Store `.obsm[f"{key}_{name}"]`, such as "dgrn_activity" for "activity". A new fit or new calls drop it."""
    field = f"{key}_{name}"
    check_key(adata, key, obsm=[field])
    entry = {**adata.uns[key], "obsm_keys": storable(sorted({*_owned(adata, key, "obsm"), field}))}
    own(adata).obsm[field] = value
    adata.uns[key] = entry


def write_result(
    adata: AnnData, key: str, name: str, tables: dict[str, pd.DataFrame], params: dict, *, uses: Iterable[str] = ()
) -> None:
    """Store the result of `tl.<name>`. It is dropped when the fit, or one of the other keys that it `uses`, changes."""
    result = storable({**tables, "params": params, "n_genes": len(kept_genes(adata, key)[0]), "uses": [key, *uses]})
    own(adata).uns[key] = {**adata.uns[key], name: result}


def read_result(adata: AnnData, key: str, name: str) -> tuple[dict[str, pd.DataFrame], dict]:
    """The tables and parameters that `tl.<name>` stored."""
    result = read_entry(adata, key).get(name)
    if result is None:
        raise KeyError(f"No result of tl.{name} in .uns[{key!r}]. Run tl.{name}; a new fit or new calls drop it.")
    if (n_genes := len(kept_genes(adata, key)[0])) != result["n_genes"]:
        raise ValueError(
            f"The result of tl.{name} is stale: it came from {result['n_genes']} modelled genes, of which {n_genes} "
            f"are left. Run tl.{name} again, or refit with tl.infer_network."
        )
    tables = {label: item for label, item in result.items() if isinstance(item, pd.DataFrame)}
    return restored(tables), restored(result["params"])


def _cluster_column(
    cell_clusters: np.ndarray, cells: list[np.ndarray] | None, labels: np.ndarray, sizes: list[np.ndarray]
) -> pd.Categorical:
    """Each cell's time label and cluster, as in "12h_3"."""
    if cells is None:
        cells = np.split(np.arange(len(cell_clusters)), np.cumsum([size.sum() for size in sizes])[:-1])
    codes, names = np.full(len(cell_clusters), -1), list[str]()
    for label, members, size in zip(labels, cells, sizes, strict=True):
        codes[members] = len(names) + cell_clusters[members]
        time = np.format_float_positional(label, trim="-") if isinstance(label, float | np.floating) else label
        names += [f"{time}_{number}" for number in range(len(size))]
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))


def _cluster_colours(per_time: list[int]) -> np.ndarray:
    """A hue for each time, and a shade for each cluster. Left to itself, scanpy draws over 102 categories all grey."""
    shades = [(0.8 * t / len(per_time), light) for t, n in enumerate(per_time) for light in np.linspace(0.3, 0.8, n)]
    colours = (bytes(round(255 * part) for part in hls_to_rgb(hue, light, 0.7)) for hue, light in shades)
    return np.array([f"#{colour.hex()}" for colour in colours], object)


def _totals(network: Network) -> dict[str, np.ndarray]:
    """The weights summed over intervals, by which to tell that `.varp` still goes with the genes' names."""
    return {"pairs": abs(network.weight).sum(0), "diagonal": abs(network.diagonal).sum(0)}


def _fill_weights(network: Network, adata: AnnData, entry: Mapping, positions: np.ndarray, columns: np.ndarray) -> None:
    """Copy A(t) from `.varp` into the stored network, whose genes at `positions` are these columns of var."""
    changed = "genes were renamed, or the matrices were edited. Refit with tl.infer_network."
    gene = np.full(adata.n_vars, len(entry["genes"]))  # a gene that was not modelled is in no pair
    gene[columns] = positions
    pairs = np.append(pair_codes(network.source, network.target), -1)
    for interval, name in enumerate(entry["varp_keys"]):
        if name not in adata.varp:
            raise KeyError(f"The network's matrix .varp[{name!r}] is gone. Refit with tl.infer_network.")
        matrix = sparse.coo_array(loaded(adata.varp[name]))
        edge = (matrix.row != matrix.col) & (matrix.data != 0)
        codes = pair_codes(gene[matrix.col[edge]], gene[matrix.row[edge]])
        found = np.searchsorted(pairs[:-1], codes)
        if strangers := np.count_nonzero(pairs[found] != codes):
            raise ValueError(f".varp[{name!r}] has {strangers} entries that the fit did not make: {changed}")
        network.weight[interval, found] = matrix.data[edge]
        network.diagonal[interval, positions] = matrix.diagonal()[columns]

    kept = np.isin(network.source, positions) & np.isin(network.target, positions)
    if "totals" in entry:
        now, parts = _totals(network), {"pairs": kept, "diagonal": positions}
        same = all(np.allclose(now[name][part], entry["totals"][name][part]) for name, part in parts.items())
    else:  # format 1, in which every call has a weight
        same = bool(network.weight[network.called & kept].all())
    if not same:
        raise ValueError(f"The weights in .varp are not those that the fit gave these genes: {changed}")


def _owned(adata: AnnData, key: str, slot: str) -> list[str]:
    """The fields of a slot, such as "varp", that were written under `key`."""
    entry = adata.uns.get(key)
    if not _is_entry(entry):
        return []
    unrecorded = {"uns": [key], "obs": [f"{key}_cluster"]}  # format 1 has no obs_keys
    names = loaded(adata.uns[key].get(f"{slot}_keys", unrecorded.get(slot, [])))
    return [name for name in names if f"{name}_".startswith(f"{key}_")]  # a copied entry names another's


def _drop_fields(adata: AnnData, key: str, slot: str) -> None:
    for name in _owned(adata, key, slot):
        getattr(adata, slot).pop(name, None)


def _drop_dependents(adata: AnnData, key: str) -> None:
    """Drop what later tools made of this key: its fields in `.obsm`, and the results under other keys that used it."""
    _drop_fields(adata, key, "obsm")
    for other, entry in list(adata.uns.items()):
        if other != key and _is_entry(entry):
            adata.uns[other] = {
                name: v for name, v in entry.items() if not (_is_result(v) and key in loaded(v["uses"]))
            }


def _is_entry(value: object) -> bool:
    return isinstance(value, Mapping) and {"format_version", "clusters", "genes"} <= set(value)


def _is_result(value: object) -> bool:
    return isinstance(value, Mapping) and "uses" in value
