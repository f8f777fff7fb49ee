"""The exact solver beside its peers, at equal accuracy, each on one thread.

    python benchmarks/solver_speed.py ../shared/data [--only lasso]

Targets are independent problems, so a peer is timed on an evenly spaced sample of them and its time scaled up.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter

import celer
import cvxpy as cp
import numpy as np
import pandas as pd
import skglm
from sklearn.linear_model import lars_path_gram, lasso_path
from threadpoolctl import threadpool_limits

import scpadgrn as spg
from scpadgrn._solver.admm import MAX_SWEEPS, sweeps
from scpadgrn._solver.problem import Problem

ACCURACY = 1e-6
"""Every solver must end within this share of the optimum."""


def timed(function: Callable, *args, **kwargs) -> tuple[float, object]:
    """The best of up to five runs; repeats stop after a second."""
    times = []
    with threadpool_limits(1):
        while len(times) < 5 and sum(times) < 1:
            start = perf_counter()
            result = function(*args, **kwargs)
            times.append(perf_counter() - start)
    return min(times), result


def time_exact(Y: np.ndarray, alpha: float, beta: float) -> tuple[float, np.ndarray]:
    spg.solve(Y[:, :2], alpha=1, beta=1)  # compiled before the clock starts
    seconds, solution = timed(spg.solve, Y, alpha=alpha, beta=beta, tol=ACCURACY, n_jobs=1)
    return seconds, solution.networks


def objective(Y: np.ndarray, targets: np.ndarray, A: np.ndarray, alpha: float, beta: float) -> float:
    loss = np.sum((np.diff(Y[:, targets], axis=0) - A @ Y[:-1]) ** 2) / 2
    return loss + alpha * np.abs(A).sum() + beta * np.abs(np.diff(A, axis=0)).sum()


def sample(Y: np.ndarray, size: int) -> np.ndarray:
    return np.linspace(0, Y.shape[1] - 1, size).astype(int)


def against_cvxpy(shared: Path, n_targets: int = 10) -> pd.DataFrame:
    """Eq. 6 on the three real sets. Only Clarabel's own time counts, and not CVXPY's for building the model."""
    rows = []
    for dataset, (alpha, beta) in product((1, 2, 3), [(0.1, 0.1), (1, 1), (10, 10), (0.1, 10), (10, 0.1)]):
        Y = np.load(Path(shared) / "authors" / f"dataset{dataset}.npz")["Y"]
        ours, networks = time_exact(Y, alpha, beta)
        targets = sample(Y, n_targets)
        with threadpool_limits(1):
            seconds, found = zip(*(_clarabel(Y, target, alpha, beta) for target in targets), strict=True)
        excess = objective(Y, targets, networks[:, targets], alpha, beta) / sum(found) - 1
        case = f"set {dataset}, α = {alpha}, β = {beta}"
        rows.append((case, "Clarabel", np.mean(seconds) * Y.shape[1], ours, excess))
    return _table(rows)


def _clarabel(Y: np.ndarray, target: int, alpha: float, beta: float) -> tuple[float, float]:
    A = cp.Variable((len(Y) - 1, Y.shape[1]))
    loss = sum(cp.sum_squares(Y[t + 1, target] - Y[t, target] - A[t] @ Y[t]) for t in range(len(Y) - 1)) / 2
    problem = cp.Problem(cp.Minimize(loss + alpha * cp.sum(cp.abs(A)) + beta * cp.sum(cp.abs(A[1:] - A[:-1]))))
    problem.solve(cp.CLARABEL, tol_gap_rel=ACCURACY, tol_feas=ACCURACY, max_threads=1)
    return problem.solver_stats.solve_time, problem.value


def against_lasso(genes: tuple[int, ...] = (100, 500, 2000), n_targets: int = 8) -> pd.DataFrame:
    """β = 0. Each peer runs at the loosest tolerance that reaches the accuracy, and the fastest is listed."""
    rows = []
    for n_genes, conditioning, z in product(genes, ("well", "badly"), (4, 1.5)):
        Y, alpha = lasso_case(n_genes, conditioning, z)
        ours, networks = time_exact(Y, alpha, 0)
        targets = sample(Y, n_targets)
        optimum = objective(Y, targets, networks[:, targets], alpha, 0)
        setup, problem = timed(Problem.from_samples, Y[:-1], np.diff(Y, axis=0))
        best = ("none reached the accuracy", np.inf, np.nan)
        for name, (peer, uses_gram) in PEERS.items():
            for tol in 10.0 ** -np.arange(2, 13):
                seconds, A = _time_peer(partial(peer, alpha=alpha / Y.shape[2], tol=tol), Y, problem, targets)
                seconds = seconds * n_genes / n_targets + setup * uses_gram
                excess = optimum / objective(Y, targets, A, alpha, 0) - 1
                if seconds > best[1]:
                    break
                if excess > -ACCURACY:
                    best = (name, seconds, excess)
                    break
        edges = np.count_nonzero(networks) / networks[..., 0].size
        rows.append(
            (f"{n_genes} genes, {conditioning} conditioned, {edges:.0f} regulators each", *best[:2], ours, best[2])
        )
    return _table(rows)


def lasso_case(n_genes: int, conditioning: str, z: float) -> tuple[np.ndarray, float]:
    """Centred, independent genes in twice as many clusters, or uncentred ones in half as many.

    α is `z` standard deviations of a gene's chance correlation with the noise, which is about 0.1 in both.
    """
    if conditioning == "badly":
        Y = spg.datasets.simulate_clusters(
            n_genes, n_clusters=n_genes // 2, n_times=3, noise=0.05, density=5 / n_genes
        ).Y
    else:
        rng = np.random.default_rng(0)
        Y = rng.normal(size=(3, n_genes, 2 * n_genes))
        for t in range(2):
            A = rng.choice([-0.2, 0, 0.2], (n_genes, n_genes), p=[2.5 / n_genes, 1 - 5 / n_genes, 2.5 / n_genes])
            Y[t + 1] = Y[t] + A @ Y[t] + 0.1 * Y[t + 1]
    return Y, z * 0.1 * np.sqrt(Y.shape[2] * Y[0].var(axis=1).mean())


def _time_peer(peer: Callable, Y: np.ndarray, problem: Problem, targets: np.ndarray) -> tuple[float, np.ndarray]:
    D = np.diff(Y[:, targets], axis=0)
    calls = [
        [partial(peer, Y[t].T, d, problem.gram[t], problem.cross[i, t]) for i, d in zip(targets, D[t], strict=True)]
        for t in range(len(D))
    ]
    with warnings.catch_warnings(action="ignore"):
        calls[0][0]()  # compiled before the clock starts
        return timed(lambda: np.array([[call() for call in interval] for interval in calls]))


def _lars(X, y, gram, cross, alpha, tol):
    return lars_path_gram(
        cross, gram, n_samples=len(y), alpha_min=alpha, method="lasso", max_iter=10**4, return_path=False
    )[2]


def _descent(X, y, gram, cross, alpha, tol):
    options = {"precompute": gram, "Xy": cross, "check_input": False, "copy_X": False, "max_iter": 10**4}
    return lasso_path(X, y, alphas=[alpha], tol=tol, **options)[1][:, 0]


def _estimator(lasso, X, y, gram, cross, alpha, tol):
    return lasso(alpha=alpha, tol=tol, fit_intercept=False).fit(X, y).coef_


PEERS = {
    "scikit-learn (LARS)": (_lars, True),
    "scikit-learn": (_descent, True),
    "skglm": (partial(_estimator, skglm.Lasso), False),
    "celer": (partial(_estimator, celer.Lasso), False),
}


def against_padmm(genes: tuple[int, ...] = (300, 500)) -> pd.DataFrame:
    """The paper's simulations, at tuned penalties. PADMM is not charged for measuring its objective."""
    rows = []
    for n_genes, noise in product(genes, (0, 0.01, 0.02, 0.05)):
        Y = spg.datasets.simulate_clusters(n_genes, noise=noise).Y
        tuned = spg.solve(Y)
        ours, _ = time_exact(Y, tuned.alpha, tuned.beta)
        seconds, A = timed(_padmm, Y, tuned.alpha, tuned.beta)
        excess = tuned.objective / objective(Y, np.arange(n_genes), A, tuned.alpha, tuned.beta) - 1
        rows.append((f"{n_genes} genes, σ = {noise}", "padmm", seconds, ours, excess))
    return _table(rows)


def _padmm(Y: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    steps = enumerate(sweeps(Problem.from_samples(Y[:-1], np.diff(Y, axis=0)), alpha, beta, preconditioned=True), 1)
    return next(networks for n, (networks, change) in steps if change < 0.01 or n == MAX_SWEEPS)


def _table(rows: list[tuple]) -> pd.DataFrame:
    """`excess` is our objective over the peer's, less 1; `ratio` is the peer's time over ours."""
    table = pd.DataFrame(rows, columns=["case", "peer", "peer_seconds", "seconds", "excess"])
    return table.assign(ratio=table["peer_seconds"] / table["seconds"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds authors/dataset1.npz")
    parser.add_argument("--only", choices=["cvxpy", "lasso", "padmm"], help="the one peer to compare with")
    args = parser.parse_args()
    peers = {"cvxpy": partial(against_cvxpy, args.shared), "lasso": against_lasso, "padmm": against_padmm}
    for name in [args.only] if args.only else peers:
        table = peers[name]()
        print(table.to_string(index=False, float_format="{:.3g}".format))
        print(f"Geometric mean of the ratios: {np.exp(np.log(table['ratio']).mean()):.3g}\n")
