"""Every tuned constant of the default method.

Unless it says otherwise, a value was tuned on the simulations of docs/accuracy.md that are marked as used in
development. `benchmarks/ablation.py` varies them.
"""

from dataclasses import dataclass

PERSISTENCE = (5**0.5 - 1) / 2
"""Derived: the link's Cov(y, x) for one gene of unit variance, which is the root of p + p² = 1."""


@dataclass(frozen=True)
class Settings:
    # Cells
    max_cells: int = 20_000
    """Cells used at each time. Beyond this, sampling error is under `model_error`."""
    clip: float = 4.0
    """Values are clipped at this many standard deviations. Anything from 3.5 to 5 does as well."""
    prior_genes: float = 30.0
    """A cell's spread is estimated as if it had this many more genes of the usual spread. Infinity weighs all alike."""
    outlier: float = 3.0
    """Past this many times the median spread, a cell's influence falls instead of levelling off. Not tuned."""

    # Hidden factors
    max_factors: int = 30
    """Not tuned: a limit on the cost."""
    breadth: float = 0.59
    """One of m equal factors is hidden if it sets the signs of the correlations among this share of the genes, over √m.
    Gaussian loadings reach 0.7."""
    max_breadth: float = 0.3
    """The most that this share can be."""
    trend_breadth: float = 0.3
    """What is added to it for a factor along which the course itself moves. Also tuned on the real sets."""
    lead: tuple[float, float] = (2.0, 3.0)
    """A regulator becomes a factor's cause between these multiples of the third best gene's signal-to-noise ratio."""
    sparsity: tuple[float, float] = (0.6, 0.7)
    """Between these, a regulon's mean |loading| / RMS loading turns into that of Gaussian loadings, which is 0.8."""
    regulon_breadth: float = 0.2
    """What is added to the breadth for a regulon."""
    explained: tuple[tuple[float, ...], tuple[float, ...]] = (0.4, 0.72, 0.82), (0, 0.08, 1)
    """Shares of that regulator's variance that the factors explain, and how surely it is then their cause. A gene that
    merely follows a hidden factor has variance of its own."""
    huber_corner: float = 0.35
    """In standard errors: a smaller correlation has less than a full say in a factor's breadth."""
    hidden_share: tuple[float, float] = (0.3, 0.8)
    """Between these shares of a factor in the hidden part, which the penalty shrinks, it comes to be wholly removed."""
    one_sign: tuple[float, float] = (0.8, 0.95)
    """Between these, Σ loading / Σ |loading| turns from a programme's to depth's, which has one sign throughout."""
    factor_genes: tuple[float, float] = (20, 24)
    """A factor with fewer genes may be a chain of edges. One sign throughout counts threefold."""
    factor_regulators: tuple[float, float] = (3, 5)
    """A factor with fewer regulators may be a hub, unless it has one sign throughout."""
    min_uniqueness: float = 0.2
    """The least share of a gene's variance that is its own. Without a floor, one gene can become a factor."""
    min_level_genes: int = 10
    """With fewer genes, their overall level says more of the network than of the depth."""
    factor_removal: float = 0.5
    """The share of a hidden factor's scores that the link goes without, since some are programmes of the network.
    Tests go without all of it."""

    # Which genes are linked
    linked_rate: float = 0.2
    """Genes are linked if they covary at this false discovery rate, … Not tuned: well above any useful rate."""
    min_linked: int = 300
    """… and no fewer than this many. Not tuned: it costs a fraction of a second."""
    block_values: float = 6e7
    """Genes are linked all together while times × genes² is under this. Not tuned: a limit on memory."""

    # The regression
    ridge: float = 0.01
    """Added to each standardised variance, so that twin and silent genes leave the covariances invertible."""
    borrowing: float = 2.0
    """A time's covariances borrow from all times' as much as this many cells for each gene would tell."""
    trend_weight: float = 0.04
    """For each interval, how much the shifts of the means count beside the covariation of cells; 1 in all at most."""
    moving_regulators: float = 15.0
    """When more regulators than this shift, the shifts count for less: a few means cannot tell them apart."""
    partial_power: float = 0.4
    """How strongly a partial correlation lowers a pair's penalty, as in the adaptive lasso."""
    noise_multiple: float = 1.7
    """α is this over √cells, which is 3.5 standard errors of a linked covariance, …"""
    strongest_share: float = 0.04
    """… and at least this share of the α that would leave the network empty."""
    adaptivity: float = 3.0
    """In A(t), a pair's penalties are divided by 1 + this × its pooled effect over α."""
    direct_discount: float = 10.0
    """A direct pair's are divided by this too, so that the test decides on its call, and not the lasso. Not tuned."""
    likely: float = 0.8
    """That holds from this share of a significant score, so that a higher rate can call the pair. Not tuned."""
    beta_ratios: tuple[float, ...] = (8, 4, 2, 1, 0.5)
    """The values of β / α that are tried. Larger ones flatten A(t), and hide true changes with the false."""
    candidates: int = 20
    """Each target's best regulators, which may enter A(t) besides those of the pooled network. A limit on the cost."""

    # The link
    rounds: int = 5
    """Fits that guide the next link. Many more would let chance edges feed on themselves."""
    gain: float = 3.0
    """The network's weight in the affinity. It is above 1 because the lasso and noise both shrink the effects."""
    reciprocity: float = 0.1
    """The share of each edge that the affinity takes from the reverse one, so that the two compete."""
    link_budget: float = 1e8
    """Neighbouring intervals share a link, to keep links × regulators³ under this. Not tuned: a limit on the cost."""

    # Directed evidence
    perturbation_size: float = 3.0
    """A perturbation counts as a change of this many standard deviations in its gene."""
    perturbation_weight: float = 2.0
    """A perturbed cell's weight beside one that only covaries. It is above 1 because noise does not shrink a shift."""
    penalty_power: float = 0.1
    """A pair's penalty is divided by this power of the likelihood ratio of its directed tests, …"""
    score_power: float = 0.15
    """… and its score is multiplied by this one, …"""
    max_ratio: float = 100.0
    """… up to this ratio, since an indirect effect can be as sure as a direct one."""

    # Velocities, clones and given couplings: tuned on other seeds of the simulations of docs/dynamics.md
    half_weight: float = 0.06
    """A source has half its weight when its scores are the root of this times those of covariation."""
    orienting_weight: float = 0.05
    """Sources of this weight settle directions as well as a changing course does."""
    chance_regulators: float = 10.0
    """They move a pair only if it stands out as far as this many of a target's regulators do by chance."""
    likeness: float = 0.15
    """The correlation of sisters' counts: a clone is worth 1 / this many cells at most. 0.1 to 0.3 do as well."""

    # Scores
    discord: float = 0.3
    """A score's factor where the effect's sign is opposite to that of the plain lagged covariance."""
    residual_weight: float = 0.1
    """The weight in a score of the evidence that the penalty held back."""
    unsupported: float = 0.5
    """A score's factor where the pair does not covary within time points."""
    typical_effect: float = 0.2
    """Shallow counts weaken all of a target's effects alike, so scores are moved half-way to a strongest of this."""
    presence: float = 1.5
    """A regulator counts as present in full once its standard deviation is its usual one over this."""
    programme_score: float = 0.022
    """The score of a pair with no direct evidence, whose shared programmes are among the strongest hundredth. Also
    tuned on the real sets."""
    variability_power: float = 0.5
    """How strongly a target's coefficient of variation scales that. Chosen among 0, ½ and 1 on the real sets."""
    programme_genes: float = 50.0
    """Programmes count by half among this many genes."""

    # Calls
    rate: float = 0.05
    """The default false discovery rate: the convention."""
    model_error: float = 0.005
    """Added in squares to a correlation's standard error, for what the corrections leave of artefacts."""
    covariate_error: float = 0.15
    """So is this share of the correlation that numeric covariates explain, since they are measured with error."""
    direct_share: float = 0.65
    """A pair is direct if its effect has this share of the strongest on its target."""
    faded: float = 0.6
    """A called edge is absent from the intervals in which it falls to this share of its greatest strength."""
    direction_slope: float = 0.45
    """The log odds of a direction, for each standard error by which its effect exceeds the reverse's."""
    direction_error: float = 0.015
    """Added in squares to that standard error, for what the linear model misses."""


DEFAULTS = Settings()
