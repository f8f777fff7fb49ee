"""Every tuned constant of the default method. `benchmarks/accuracy.py --ablation` varies them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Tuned on simulated time courses, unless a derivation is given."""

    # Moments
    max_cells: int = 20_000
    """Cells used at each time. Beyond this the sampling error is well under the smallest effect that is fitted."""
    stray_cells: float = 3
    """Each variance is raised by what this many more outlying cells would add."""
    between_share: float = 0.01
    """A gene's variance counts as at least this share of the variance of its means."""
    borrowing: float = 1.0
    """A group's covariances borrow from all groups' as much as this many cells for each gene would tell."""
    ridge: float = 0.01
    """Added to each variance, so that twin and silent genes leave the covariances invertible."""

    # Regression
    presence: float = 1.5
    """A regulator counts as present in full once its standard deviation is its usual one over this."""
    trend_weight: float = 0.07
    """For each interval, how much the shifts of the means count beside the covariation of cells; 1 in all at most."""
    moving_regulators: float = 15
    """When more regulators than this shift, the shifts count for less: a few means cannot tell them apart."""

    # Coupling
    gain: float = 3.0
    """The network's weight in the affinity. Above 1, because the lasso and measurement noise both shrink effects."""
    reciprocity: float = 0.1
    """The share of each edge that the affinity takes from the reverse one, so that the two compete."""
    rounds: int = 5
    """Fits that guide the next coupling. Many more would let chance edges feed on themselves."""
    round_cost: int = 2 * 50**3
    """In those rounds, intervals are grouped to keep couplings × genes³ under this."""
    max_recoupled: int = 1000
    """With more genes, those rounds add the network's effect on the first coupling, to first order."""
    forward: float = 1.35
    """The weight of an edge in that effect, …"""
    backward: float = 0.5
    """… the weight of its reverse, …"""
    saturation: float = 0.6
    """… and how soon they saturate."""
    many_genes: int = 200
    """Above this, a group of up to four intervals shares the final coupling."""
    slope: float = 0.45
    """To first order, Cov(y, x) moves by this share of a change in Cov(x) or in Cov(y)."""

    # Penalties
    partial_power: float = 0.5
    """How strongly a partial correlation lowers a pair's penalty."""
    partial_shrinkage: float = 0.05
    """Variances are raised by this share before partial correlations are taken."""
    adaptivity: float = 3.0
    """As in the adaptive lasso, A(t)'s penalties are divided by 1 + this × the pooled effect over the tuned α."""
    noise_multiple: float = 3.5
    """α is this many times the root mean square penalty at which shuffled pairs enter, …"""
    strongest_share: float = 0.05
    """… and at least this share of the highest in the data: with many cells, model error outweighs noise."""
    beta_ratios: tuple[float, ...] = (8.0, 4.0, 2.0, 1.0, 0.5)
    """The values of β / α that are tried. Larger ones flatten A(t), and hide true changes with the false."""
    tuned_targets: int = 100
    """β is tuned on a sample of this many."""

    # The null
    null_genes: int = 64
    """The most regulators, and the most other genes, in a shuffled copy."""
    null_pairs: int = 24_000
    """Copies are made until they hold this many pairs, …"""
    max_shuffles: int = 12
    """… or there are this many."""

    # Scores
    discord: float = 0.3
    """Scores are multiplied by this where an effect's sign is opposite to the plain lagged correlation's."""
    residual_weight: float = 0.1
    """The weight in a score of the source's covariance with the residuals, which ranks the pairs of weight zero."""
    max_scored: int = 250_000
    """Up to this many pairs are all scored. Beyond it each target keeps its best, …"""
    min_scored: int = 30
    """… and no fewer than this."""

    # Calls
    margin: float = 2.0
    """A call must be this many times as strong as the strongest shuffled pairs."""
    min_strength: float = 0.1
    """With many cells, model error outweighs noise, so no weaker effect is called however significant it is, …"""
    typical_share: float = 0.5
    """… unless it has this share of a typical target's strongest, and twice α: shallow counts weaken all alike."""
    faded: float = 0.6
    """A called edge is absent from the intervals in which it falls to this share of its greatest strength."""

    # Resamples
    max_unguided: int = 120
    """With more genes, orienting each resample from scratch is too slow, and the fitted network guides it."""
    guide_weight: float = 0.15
    """That guide is shrunk to this share: enough to settle directions, and too little to prop up a weak edge."""


DEFAULTS = Settings()
