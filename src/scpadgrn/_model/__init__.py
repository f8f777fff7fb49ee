"""The model, on arrays only: clusters, links, tuning, edge calls and network statistics."""
