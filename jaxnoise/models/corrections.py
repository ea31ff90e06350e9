"""Models that undo noise at known, or learned, rates."""

import math
from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import as_floats, check_range, concrete
from jaxnoise.core.pytree import pytree
from jaxnoise.core.types import Scalar
from jaxnoise.models.base import ROUNDING, Likelihood, Model, Params, Rates, Terms, ToldRates
from jaxnoise.models.likelihoods import margin_loss, margin_terms
from jaxnoise.models.margins import Squared


class _ClassConditional(Likelihood):
    """The true label is logistic in the score; +1 flips at rate r+, and -1 at rate r-."""

    decreasing = True

    def rates(self, params: Params | None) -> tuple[Scalar, Scalar]:
        raise NotImplementedError

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """Of the true label, which is what the correction recovers."""
        return -margin_loss("logistic", 0, y * score)

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        pos, neg = self.rates(params)
        return neg + (pos - neg) * jax.nn.sigmoid(score)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """-log P(observed label), with P(observed +1) = r- + (1 - r+ - r-)·σ(score)."""
        pos, neg = self.rates(params)
        other = jnp.where(y > 0, neg, pos)
        kept = jnp.log1p(-pos - neg) + self.log_probability(score, y)
        flipped_in = jnp.where(other > 0, jnp.log(jnp.where(other > 0, other, 1)), -jnp.inf)
        return -jnp.logaddexp(flipped_in, kept)

    def _likelihood_terms(
        self, score: Array, y: Array, params: Params | None
    ) -> tuple[Terms, Array]:
        """The terms in the score, and each observed label's chance of being the true one."""
        pos, neg = self.rates(params)
        value, slope, second, _ = margin_terms("logistic", y * score)
        flipped_in, unflipped = jnp.where(y > 0, neg, pos), (1 - pos - neg) * jnp.exp(-value)
        observed = flipped_in + unflipped
        kept = jnp.where(flipped_in > 0, unflipped / observed, 1)
        value = jnp.where(flipped_in > 0, -jnp.log(observed), value - jnp.log1p(-pos - neg))
        return Terms.chain(value, y * kept * slope, kept * (second - (1 - kept) * slope**2)), kept


@pytree
class _ToldRates(ToldRates, _ClassConditional):
    pos: Scalar | None = None
    neg: Scalar | None = None


@pytree
class UnbiasedLogistic(_ToldRates):
    """((1 - r_other)·ℓ(m) - r_own·ℓ(-m)) / (1 - r+ - r-), whose mean is the clean logistic loss.

    Since ℓ(-m) = ℓ(m) + m, that is ℓ(m) less a multiple of m: convex, but not bounded below.
    """

    name = "unbiased-logistic"
    convex = True
    bounded_below = False

    def _tilt(self, y: Array) -> Array:
        pos, neg = self.rates(None)
        return jnp.where(y > 0, pos, -neg) / (1 - pos - neg)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -self.log_probability(score, y) - self._tilt(y) * score

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Array) -> Terms:
        value, slope, second, _ = margin_terms("logistic", y * score)
        tilt = self._tilt(y)
        return Terms.chain(value - tilt * score, y * slope - tilt, second)


@pytree
class ForwardLogistic(_ToldRates):
    """The likelihood of the observed labels, at known flip rates."""

    name = "forward-logistic"

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Array) -> Terms:
        return self._likelihood_terms(score, y, None)[0]


@pytree
class FlipLogistic(_ClassConditional):
    """The same likelihood, with the rates learned as `params["pos"]` and `params["neg"]`."""

    name = "flip-logistic"

    def rates(self, params: Params | None) -> tuple[Scalar, Scalar]:
        return (params or {}).get("pos", 0.05), (params or {}).get("neg", 0.05)

    def initial_raw(self) -> tuple[float, ...]:
        pos, neg = self.rates(None)
        return math.log(pos / (1 - pos - neg)), math.log(neg / (1 - pos - neg))

    def constrain(self, raw: Array) -> dict[str, Array]:
        shares = jnp.exp(raw) / (1 + jnp.exp(raw).sum(-1, keepdims=True))
        return {"pos": shares[..., 0], "neg": shares[..., 1]}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        pos, neg = self.rates(params)
        return jnp.log(pos / (1 - pos - neg)), jnp.log(neg / (1 - pos - neg))

    def terms(self, score: Array, y: Array, raw: Array, smoothing: Array) -> Terms:
        params = self.constrain(raw)
        (value, (slope,), (second,)), kept = self._likelihood_terms(score, y, params)
        pos, neg = self.rates(params)
        # A label -1 may have come from a flip at the rate `pos`, and +1 from one at `neg`.
        by_pos, by_neg = (jnp.where(y * side > 0, 1 - kept, 0) for side in (-1, 1))
        curvature = (
            second,
            (-slope * by_pos, pos * (1 - pos) - kept * by_pos),
            (-slope * by_neg, jnp.full_like(score, -pos * neg), neg * (1 - neg) - kept * by_neg),
        )
        return Terms(value, (slope, pos - by_pos, neg - by_neg), curvature)


@pytree
class CorrectedSquared(Squared):
    """Least squares with Asy-In noise at rates `p` undone through the moments.

    With a = 1 - 2p, the loss of a noisy row is (y - Σ w_j·x_j/a_j - b)² - Σ w_j²·(1/a_j² - 1),
    whose mean is the clean squared loss. The second part is not pointwise in the score, so the
    objective has a variant for it. `p` left as None is the true one in a sweep.
    """

    p: ArrayLike | Sequence[float] | None = None
    name = "corrected-squared"
    indefinite = True

    def __post_init__(self) -> None:
        check_range("p", self.p, 0, 1)
        rates = concrete(self.p)
        if rates is not None and (rates == 0.5).any():
            raise ValueError("A feature flipped at rate 0.5 is lost, and cannot be corrected.")

    def informed(self, rates: Rates) -> Model:
        return CorrectedSquared(rates.features) if self.p is None else self

    @property
    def awaits(self) -> Literal["features"] | None:
        return "features" if self.p is None else None

    @property
    def counts_features(self) -> bool:
        return True

    def in_range(self) -> ArrayLike:
        return jnp.all(jnp.abs(self._factors) <= 1)

    def can_undo(self) -> ArrayLike:
        return jnp.all(jnp.abs(self._factors) > ROUNDING)

    def attenuation(self, features: int) -> Array:
        if self._factors.size not in (1, features):
            raise ValueError(f"The model has {self._factors.size} rates for {features} features.")
        return jnp.broadcast_to(self._factors, (features,))

    @property
    def _factors(self) -> Array:
        return 1 - 2 * as_floats(0.0 if self.p is None else self.p)
