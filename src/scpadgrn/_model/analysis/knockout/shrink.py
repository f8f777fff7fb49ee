"""Empirical Bayes for noisy shifts: each is pulled to zero as far as the others show that it is likely to be noise."""

import numpy as np

N_SCALES = 12
N_ROUNDS = 30


def shrink(values: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior means and variances of times × genes.

    Genes tend to share a few profiles over time, so each principal profile is shrunk by itself. A time with no
    measurement, which has infinite variances, is interpolated from the others, and is as unsure as it is large.
    """
    known = np.isfinite(variances)
    times, genes = known.any(axis=1), known.any(axis=0)
    if not times.any():
        return np.zeros(values.shape), np.zeros(values.shape)
    errors = np.sqrt(np.where(known, variances, 0))[times]
    z = np.divide(values[times], errors, out=np.zeros(errors.shape), where=errors > 0)
    profiles = np.linalg.eigh(z @ z.T)[1]
    mean, variance = np.zeros((2, *z.shape))
    mean[:, genes], variance[:, genes] = _normal_means(profiles.T @ z[:, genes])
    mean, variance = profiles @ mean * errors, profiles**2 @ variance * errors**2

    spread = np.column_stack([np.interp(range(len(times)), np.flatnonzero(times), one) for one in np.eye(len(z))])
    mean = spread @ mean
    return mean, spread @ variance + ~times[:, None] * mean**2


def _normal_means(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of scores with unit noise. A row's prior is a mixture of centred normals, whose weights EM finds."""
    priors = np.geomspace(0.1, np.maximum(np.square(z).max(axis=1), 1), N_SCALES, axis=1)[:, :, None]
    likelihood = np.exp(-np.square(z)[:, None] / (2 * (1 + priors))) / np.sqrt(1 + priors)
    weights = np.full((len(z), 1, N_SCALES), 1 / N_SCALES)
    for _ in range(N_ROUNDS):
        weights *= (1 / (weights @ likelihood)) @ likelihood.swapaxes(1, 2) / z.shape[1]
    posterior, kept = weights.swapaxes(1, 2) * likelihood / (weights @ likelihood), priors / (1 + priors)
    first, second = (posterior * kept).sum(axis=1), (posterior * kept**2).sum(axis=1)
    return first * z, first + (second - first**2) * z**2
