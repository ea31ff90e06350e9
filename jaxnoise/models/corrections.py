"""Models that undo noise at known, or learned, rates."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise._checks import as_floats, check_range, check_single, concrete
from jaxnoise._pytree import pytree
from jaxnoise.models.base import KnownRates, Model, Params, Terms
from jaxnoise.models.likelihoods import margin_loss, margin_terms
from jaxnoise.models.margins import Squared


class _ClassConditional(Model):
    """The true label is logistic in the score; +1 flips at rate r+, and -1 at rate r-."""

    has_probability = True

    def rates(self, params: Params | None) -> tuple[Any, Any]:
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

    def _fisher_terms(self, score: Array, y: Array, params: Params | None) -> Terms:
        """Terms through P(observed +1); learned rates are softmax(raw+, raw-, 0)."""
        pos, neg = self.rates(params)
        kept, up, down = 1 - pos - neg, jax.nn.sigmoid(score), jax.nn.sigmoid(-score)
        tiny = math.sqrt(jnp.finfo(score.dtype).tiny)
        plus, minus = neg + kept * up + tiny, pos + kept * down + tiny
        jacobian = (kept * up * down, *((-pos * plus, neg * minus) if params else ()))
        slope = jnp.where(y > 0, -1 / plus, 1 / minus)
        return Terms.chain(self.loss(score, y, params), slope, 1 / (plus * minus), jacobian)


@pytree
class _ToldRates(_ClassConditional):
    """A rate left as None is the true one in a sweep, and 0 elsewhere."""

    pos: ArrayLike | None = None
    neg: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_single(pos=self.pos, neg=self.neg)
        check_range("pos", self.pos, 0, 1)
        check_range("neg", self.neg, 0, 1)
        rates = concrete(self.rates(None))
        if rates is not None and (rates.sum(0) >= 1).any():
            raise ValueError(f"The {self.name} model needs pos + neg below 1.")

    def rates(self, params: Params | None) -> tuple[Any, Any]:
        return (0.0 if self.pos is None else self.pos), (0.0 if self.neg is None else self.neg)

    def informed(self, rates: KnownRates) -> Model:
        return dataclasses.replace(
            self,
            pos=rates.pos if self.pos is None else self.pos,
            neg=rates.neg if self.neg is None else self.neg,
        )


@pytree
class UnbiasedLogistic(_ToldRates):
    """((1 - r_other)·ℓ(m) - r_own·ℓ(-m)) / (1 - r+ - r-), whose mean is the clean logistic loss.

    Since ℓ(-m) = ℓ(m) + m, that is ℓ(m) less a multiple of m: convex, but not bounded below.
    """

    name = "unbiased-logistic"
    convex = True
    exact_curvature = True
    always_penalize_intercept = True

    def _tilt(self, y: Array) -> Array:
        pos, neg = self.rates(None)
        return jnp.where(y > 0, pos, -neg) / (1 - pos - neg)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -self.log_probability(score, y) - self._tilt(y) * score

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        value, slope, second, _ = margin_terms("logistic", y * score)
        tilt = self._tilt(y)
        return Terms.chain(value - tilt * score, y * slope - tilt, second, (1,))


@pytree
class ForwardLogistic(_ToldRates):
    """The likelihood of the observed labels, at known flip rates."""

    name = "forward-logistic"

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        return self._fisher_terms(score, y, None)


@pytree
class FlipLogistic(_ClassConditional):
    """The same likelihood, with the rates learned as `params["pos"]` and `params["neg"]`."""

    name = "flip-logistic"

    def rates(self, params: Params | None) -> tuple[Any, Any]:
        return (params or {}).get("pos", 0.05), (params or {}).get("neg", 0.05)

    def initial_raw(self) -> tuple[float, ...]:
        pos, neg = self.rates(None)
        return math.log(pos / (1 - pos - neg)), math.log(neg / (1 - pos - neg))

    def constrain(self, raw: Array) -> dict[str, Array]:
        shares = jnp.exp(raw) / (1 + jnp.exp(raw).sum(-1, keepdims=True))
        return {"pos": shares[..., 0], "neg": shares[..., 1]}

    def unconstrain(self, params: Params) -> tuple[Any, ...]:
        pos, neg = self.rates(params)
        return jnp.log(pos / (1 - pos - neg)), jnp.log(neg / (1 - pos - neg))

    def terms(self, score: Array, y: Array, raw: Array, width: Any) -> Terms:
        return self._fisher_terms(score, y, self.constrain(raw))


@pytree
class CorrectedSquared(Squared):
    """Least squares with Asy-In noise at rates `p` undone through the moments.

    With a = 1 - 2p, the loss of a noisy row is (y - Σ w_j·x_j/a_j - b)² - Σ w_j²·(1/a_j² - 1),
    whose mean is the clean squared loss. The second part is not pointwise in the score, so the
    objective applies both from `attenuation`. `p` left as None is the true one in a sweep.
    """

    p: Any = None
    name = "corrected-squared"
    least_squares = False
    needs_direct_solve = True

    def __post_init__(self) -> None:
        check_range("p", self.p, 0, 1)
        rates = concrete(self.p)
        if rates is not None and (rates == 0.5).any():
            raise ValueError("A feature flipped at rate 0.5 is lost, and cannot be corrected.")

    def informed(self, rates: KnownRates) -> Model:
        return CorrectedSquared(rates.features) if self.p is None else self

    def attenuation(self) -> Array | None:
        return None if self.p is None else 1 - 2 * as_floats(self.p)
