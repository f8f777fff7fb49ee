"""The stored format: what `.uns`, `.varp`, `.obs` and `.obsm` hold under a key. docs/format.md describes it."""

from .clusters import read_clusters, write_clusters
from .entry import check_key, kept_genes, read_entry
from .network import read_fit, varp_keys, write_calls, write_fit
from .results import read_result, write_obsm, write_result

__all__ = [
    "check_key",
    "kept_genes",
    "read_clusters",
    "read_entry",
    "read_fit",
    "read_result",
    "varp_keys",
    "write_calls",
    "write_clusters",
    "write_fit",
    "write_obsm",
    "write_result",
]
