"""How each perturbation shifts each gene, against the controls of the same time and sample.

At each time, one weighted linear model is fitted to the controls and the cells that carry a perturbation:

    expression = samples and covariates + Σ shift of each perturbation that the cell carries + noise
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from .._solver.jit import kernel, span
from .course import TimeCourse
from .design import Design

MIN_GENES_FOR_DEPTH = 20
"""Among fewer genes, a change in the overall level cannot be told from a response."""
MAX_CONFOUNDERS = 20
"""Each is one more covariate in every pass over the cells."""
HUBER = 2.5
"""A gene that shifts by more standard errors than this has a bounded say in a condition's depth."""


@dataclass(frozen=True)
class Shifts:
    """Times × perturbations × genes, in the units of the data."""

    shift: np.ndarray
    variance: np.ndarray
    """Of `shift`. Infinite, with a shift of 0, where the cells say nothing: a missing condition, a constant gene."""

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The precision-weighted mean over times, and its variance."""
        precision = (1 / self.variance).sum(axis=0)
        variance = np.divide(1, precision, out=np.full_like(precision, np.inf), where=precision > 0)
        return (self.shift / self.variance).sum(axis=0) * np.where(precision > 0, variance, 0), variance


def measure_shifts(
    course: TimeCourse, cells: list[np.ndarray], genes: np.ndarray | None = None, *, depth: bool = True
) -> Shifts:
    """One pass over the cells. `cells` holds positions in obs for each time, which may repeat.

    With `depth`, a condition whose cells are higher or lower in all genes at once has that taken off.
    """
    models = [_Model.of(course.design, at_time) for at_time in cells]
    shifts, variances = zip(
        *(
            model.solve(sums, depth and len(course.genes) >= MIN_GENES_FOR_DEPTH)
            for model, sums in zip(models, _sums(course, models), strict=True)
        ),
        strict=True,
    )
    chosen = slice(None) if genes is None else genes
    return Shifts(*(np.stack([part[:, chosen] for part in parts]) for parts in (shifts, variances)))


def allow_for_guides(course: TimeCourse) -> TimeCourse:
    """Make covariates of the strongest perturbations whose genes are no regulators, but which shift two genes or more.

    Their targets covary, with no regulator to explain it, and would be called as edges among themselves.
    """
    design, screen = course.design, course.design.screen
    if screen is None or screen.runner_up is None:
        return course
    second = screen.runner_up * ((screen.genes < 0) | ~course.regulators[screen.genes])
    strongest = np.argsort(-second, kind="stable")[:MAX_CONFOUNDERS]
    if not len(chosen := strongest[second[strongest] > special.chdtri(1, 0.05 / len(course.genes))]):
        return course
    guides = screen.carried[:, chosen].toarray() > 0
    covariates = guides if design.covariates is None else np.hstack([design.covariates, guides])
    screen = replace(screen, n_confounders=len(chosen))
    return replace(course, design=replace(design, covariates=covariates, screen=screen))


@dataclass(frozen=True)
class _Sums:
    """Weighted sums over one time's cells. After the genes comes one more column: the cell's overall level."""

    values: np.ndarray
    """By term of the model."""
    squares: np.ndarray
    """By condition, then over all cells."""
    with_level: np.ndarray
    """Of the products with the overall level."""


@dataclass(frozen=True)
class _Model:
    """The linear model of one time."""

    cells: np.ndarray
    weights: np.ndarray
    terms: sparse.csr_array
    """Cells × (perturbations, controls, a constant, samples and covariates). The controls' is summed, not fitted."""
    n_perturbations: int

    @classmethod
    def of(cls, design: Design, cells: np.ndarray) -> Self:
        screen = design.screen
        assert screen is not None
        if design.covariates is not None and screen.n_confounders:
            design = replace(design, covariates=design.covariates[:, : -screen.n_confounders])
        weights = np.ones(len(cells)) if design.weights is None else design.weights[cells]
        used = (screen.controls[cells] | (np.diff(screen.carried.indptr)[cells] > 0)) & (weights > 0)
        cells, weights = cells[used], weights[used]
        others = sparse.csr_array(np.hstack([screen.controls[cells, None], design.nuisance(cells)]))
        terms = sparse.csr_array(sparse.hstack([screen.carried[cells], others], format="csr", dtype=float))
        return cls(cells, weights * len(cells) / (weights.sum() or 1), terms, len(screen.names))

    @property
    def weighted(self) -> sparse.csr_array:
        return sparse.csr_array(self.terms * self.weights[:, None])

    def solve(self, sums: _Sums, depth: bool) -> tuple[np.ndarray, np.ndarray]:
        """Shifts and their variances, as perturbations × genes."""
        n, weighted = self.n_perturbations, self.weighted
        fitted = np.arange(self.terms.shape[1]) != n
        gram, spread = ((weighted.T @ terms).toarray() for terms in (self.terms, weighted))
        totals, totals_of_squares = gram.diagonal(), spread.diagonal()
        gram, spread = gram[np.ix_(fitted, fitted)], spread[np.ix_(fitted, fitted)]
        inverse = np.linalg.pinv(gram, 1e-11, hermitian=True)
        known = (inverse * gram).sum(axis=1)[:n] > 1 - 1e-6  # not if absent, or in a sample all of its own
        freedom = len(self.cells) - (inverse * spread).sum()
        if freedom < 1 or not known.any():
            shape = (n, len(sums.with_level) - 1)
            return np.zeros(shape, np.float32), np.full(shape, np.inf, np.float32)

        effects = inverse @ sums.values[fitted]
        residual = sums.squares[-1] - np.einsum("kg,kg->g", effects, sums.values[fitted])
        with_level = sums.with_level - effects[:, -1] @ sums.values[fitted]
        slopes = with_level / residual[-1] if depth and residual[-1] > 1e-9 else np.zeros_like(residual)
        total = sums.squares[-1] - sums.values[n + 1] ** 2 / len(self.cells)
        varies = total > 1e-10 * sums.squares[-1]
        noise = np.maximum(residual - slopes * with_level, 1e-6 * total) / freedom

        factor = ((inverse @ spread) * inverse).sum(axis=1)[:n, None]
        own = np.minimum(factor, (totals_of_squares[:n] / np.maximum(totals[:n], 1e-9) ** 2)[:, None])
        excess = _excess_variance(sums.values[: n + 1], sums.squares[: n + 1], totals[: n + 1])
        variance = np.where(known[:, None] & varies, noise * (own * excess[:n] + (factor - own) * excess[n]), np.inf)
        shift, variance = effects[:n].astype(np.float32), variance[:, :-1].astype(np.float32)
        shift = _less_depth(shift[:, :-1], variance, slopes[:-1].astype(np.float32), shift[:, -1])
        return np.where(np.isfinite(variance), shift, 0), variance


def _excess_variance(sums: np.ndarray, squares: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each condition's variance over the pooled one, and at least 1.

    A few dozen cells that all lack a rare gene have no variance of their own, and one count among them is far out by
    the pooled one. The larger of the two holds in both cases.
    """
    within = squares - sums**2 / np.maximum(totals, 1e-9)[:, None]
    freedom = np.maximum(totals - 1, 1) * (totals > 0)
    pooled = np.maximum(within.sum(axis=0) / freedom.sum(), 1e-30)
    return np.maximum(within / np.maximum(freedom, 1)[:, None] / pooled, 1)


def _less_depth(shift: np.ndarray, variance: np.ndarray, slopes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Take off each condition's change in depth, by Huber's regression of its shifts on the genes' slopes on depth.

    The measured `levels` are only the start: they hold the true targets' shifts too, and would spread them to all.
    """
    if not slopes.any():
        return shift
    scale = variance**-0.5
    z, loadings = shift * scale, slopes * scale
    for _ in range(8):
        trusted = loadings / np.maximum(np.abs(z - levels[:, None] * loadings), HUBER)
        levels = np.einsum("pg,pg->p", trusted, z) / np.maximum(np.einsum("pg,pg->p", trusted, loadings), 1e-20)
    return shift - levels[:, None] * slopes


def _sums(course: TimeCourse, models: list[_Model]) -> list[_Sums]:
    """A cell's overall level is the mean of its genes, each in standard units of its time."""
    cells = np.concatenate([model.cells for model in models])
    placed = sparse.csr_array((np.ones(len(cells)), (cells, np.arange(len(cells)))), (course.n_obs, len(cells)))
    terms = sparse.csr_array(placed @ sparse.block_diag([model.weighted for model in models], format="csr"))
    weights, times = placed @ np.concatenate([model.weights for model in models]), np.zeros(course.n_obs, np.int64)
    times[cells] = np.repeat(np.arange(len(models)), [len(model.cells) for model in models])
    starts = np.cumsum([0, *(model.terms.shape[1] for model in models)])
    n_conditions, width = models[0].n_perturbations + 1, len(course.genes) + 1

    scales = np.divide(1 / (width - 1), course.variances**0.5, where=course.variances > 0, out=0.0 * course.means)
    values, with_level = np.zeros((starts[-1], width)), np.zeros((len(models), width))
    squares = np.zeros((len(models), n_conditions + 1, width))
    for positions, block in course.chunks():
        rows = (positions, times, weights, terms.indptr, terms.indices, terms.data, starts)
        _add(block, *rows, scales, (scales * course.means).sum(axis=1), values, squares, with_level)
    return [_Sums(*parts) for parts in zip(np.split(values, starts[1:-1]), squares, with_level, strict=True)]


@kernel
def _add(
    block: np.ndarray,
    positions: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    scales: np.ndarray,
    centres: np.ndarray,
    values: np.ndarray,
    squares: np.ndarray,
    with_level: np.ndarray,
) -> None:
    """The products of the sparse terms with a block of cells, added in place."""
    n_genes, n_conditions = block.shape[1], squares.shape[1] - 1
    row = np.empty(n_genes + 1)
    for i in range(len(positions)):
        cell = positions[i]
        t, weight = times[cell], weights[cell]
        if weight == 0:
            continue
        level = -centres[t]
        for g in range(n_genes):
            row[g] = block[i, g]
            level += row[g] * scales[t, g]
        row[n_genes] = level
        for g in range(n_genes + 1):
            squares[t, n_conditions, g] += weight * row[g] * row[g]
            with_level[t, g] += weight * level * row[g]
        for k in span(indptr[cell], indptr[cell + 1]):
            term, entry = indices[k], data[k]
            for g in range(n_genes + 1):
                values[term, g] += entry * row[g]
            if term < starts[t] + n_conditions:
                for g in range(n_genes + 1):
                    squares[t, term - starts[t], g] += entry * row[g] * row[g]
