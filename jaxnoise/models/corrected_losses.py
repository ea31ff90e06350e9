"""The corrections. Below, ℓ is a plain loss, m the margin, and r+ and r- the two flip rates."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.checks import Requirement, array_module, as_floats, within
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.pytree import delegated, pytree, replace
from jaxnoise.core.rates import NoiseRates
from jaxnoise.core.types import Scalar
from jaxnoise.models.correction import (
    ROUNDING,
    Correction,
    Estimated,
    LabelCorrection,
    LearnedFlips,
    RateSource,
    Stated,
)
from jaxnoise.models.likelihoods import margin_loss, margin_terms
from jaxnoise.models.loss import Loss, Options, Parameters, Params, Terms
from jaxnoise.models.margins import Squared
from jaxnoise.models.multiclass import SoftmaxLoss

T = TypeVar("T")


@pytree
class _OfLogistic(LabelCorrection):
    """The true label follows a logistic model, and is then observed through the flips."""

    source: RateSource = dataclasses.field(default_factory=Stated.none_given)

    decreasing = gives_probabilities = gives_log_odds = True

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return self.source

    def log_probability(self, score: Array, y: Array, params: Params | None = None) -> Array:
        """log P(true label = y | x), which is what the correction recovers."""
        return -margin_loss("logistic", 0, y * score)

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        pos, neg = self.flip_rates(params)
        return neg + (pos - neg) * jax.nn.sigmoid(score)


@pytree
class _OfSoftmax(LabelCorrection, SoftmaxLoss):
    """The true label follows p = softmax(scores), and is then observed through T."""

    source: RateSource

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return self.source

    def flip_probability(self, score: Array, params: Params | None = None) -> Array:
        flips = 1 - jnp.diagonal(self.source.matrix(params))
        return (flips[:, None] * jax.nn.softmax(score, axis=0)).sum(0)

    def for_classes(self, classes: Labels) -> Loss:
        if classes == BINARY and self.classes.count == 2:
            return (Backward if self.convex else Forward)(self.source).for_classes(classes)
        return super().for_classes(classes)

    def columns(self, matrix: ArrayLike, y: Array, like: Array) -> Array:
        """matrix[:, y], as a product, whose derivative in the matrix is a product too."""
        one_hot = self.classes.one_hot(y).astype(like.dtype)
        return jnp.matmul(jnp.asarray(matrix, like.dtype), one_hot, precision="highest")


def _forward_name(loss: LabelCorrection) -> str:
    if isinstance(loss.source, Estimated):
        return "auto-logistic"
    return "flip-logistic" if loss.source.count else "forward-logistic"


@pytree
class Forward(_OfLogistic):
    """-log P(observed label), with P(observed +1) = r- + (1 - r+ - r-)·σ(score)."""

    name = property(_forward_name)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        pos, neg = self.flip_rates(params)
        other = jnp.where(y > 0, neg, pos)
        kept = jnp.log1p(-pos - neg) + self.log_probability(score, y)
        flipped_in = jnp.where(other > 0, jnp.log(jnp.where(other > 0, other, 1)), -jnp.inf)
        return -jnp.logaddexp(flipped_in, kept)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        """The loss and its derivatives, through k = (1 - pos - neg)·σ(margin) / P(label | x).

        With l the logistic loss of the margin, the slope is y·k·l′ and the curvature is k·(l″ - (1
        - k)·l′²). Learned rates add their rows, in the logits of `LearnedFlips`.
        """
        pos, neg = self.flip_rates(self.source.constrain(free))
        value, slope, second, _ = margin_terms("logistic", y * score)
        flipped_in, unflipped = jnp.where(y > 0, neg, pos), (1 - pos - neg) * jnp.exp(-value)
        observed = flipped_in + unflipped
        kept = jnp.where(flipped_in > 0, unflipped / observed, 1)  # k
        value = jnp.where(flipped_in > 0, -jnp.log(observed), value - jnp.log1p(-pos - neg))
        slope, second = y * kept * slope, kept * (second - (1 - kept) * slope**2)
        if not isinstance(self.source, LearnedFlips):
            return Terms.chain(value, slope, second)
        # A label -1 may have come from a flip at the rate `pos`, and +1 from one at `neg`.
        by_pos, by_neg = (jnp.where(y * side > 0, 1 - kept, 0) for side in (-1, 1))
        curvature = (
            (second,),
            (-slope * by_pos, pos * (1 - pos) - kept * by_pos),
            (-slope * by_neg, jnp.full_like(score, -pos * neg), neg * (1 - neg) - kept * by_neg),
        )
        return Terms(value, (slope, pos - by_pos, neg - by_neg), curvature)

    def multiclass(self, classes: Labels) -> Loss:
        return MulticlassForward(self.source, classes=classes)


@pytree
class MulticlassForward(_OfSoftmax):
    """-log Σ_k p_k·T[k, y]: the likelihood of the observed labels (Patrini et al. 2017)."""

    name = property(_forward_name)

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        """Shifted, so that the sum cannot vanish where T has zeros."""
        chances = self.columns(self.source.matrix(params), y, log_p)
        possible = jnp.where(chances > 0, log_p, -jnp.inf)
        top = jax.lax.stop_gradient(possible.max(0))
        return -top - jnp.log((chances * jnp.exp(possible - top[None, :])).sum(0))


@pytree
class Backward(_OfLogistic):
    """`Unbiased` for logistic loss, where ℓ(-m) = ℓ(m) + m.

    That leaves ℓ(m) less a multiple of m, which is convex but not bounded below.
    """

    name = "unbiased-logistic"
    convex = True
    bounded_below = False

    def _tilt(self, y: Array) -> Array:
        pos, neg = self.flip_rates()
        return jnp.where(y > 0, pos, -neg) / (1 - pos - neg)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return -self.log_probability(score, y) - self._tilt(y) * score

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        value, slope, second, _ = margin_terms("logistic", y * score)
        tilt = self._tilt(y)
        return Terms.chain(value - tilt * score, y * slope - tilt, second)

    def multiclass(self, classes: Labels) -> Loss:
        return MulticlassBackward(cast(Stated, self.source), classes=classes)


@pytree
class MulticlassBackward(_OfSoftmax):
    """-Σ_k T⁻¹[y, k]·log p_k, whose mean is the clean loss: convex, but not bounded below."""

    source: Stated

    name = "unbiased-logistic"
    convex = True
    bounded_below = False

    def of_logs(self, log_p: Array, y: Array, params: Params | None) -> Array:
        return -(self.columns(self.source.inverse.T, y, log_p) * log_p).sum(0)


@pytree
class Reweighting(LabelCorrection):
    """A weighted sum of any plain loss at some labels. Only `prefix` and `mixture` are required."""

    plain: Loss
    source: RateSource = dataclasses.field(default_factory=Stated.none_given)

    prefix = ""
    smooth, smoothings, parameters = delegated("plain", "smooth", "smoothings", "parameters")

    def __post_init__(self) -> None:
        if isinstance(self.plain, Correction):
            raise ValueError(f"{self.plain.name} corrects for noise already: wrap a plain loss.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.prefix + self.plain.name

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        """Each row's weights, with the labels that they go with."""
        raise NotImplementedError

    def _mixed(self, function: Callable[[Array], T], y: Array) -> T:
        parts = (
            jax.tree.map(functools.partial(jnp.multiply, weight), function(labels))
            for weight, labels in self.mixture(y)
        )
        return functools.reduce(functools.partial(jax.tree.map, jnp.add), parts)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        return self._mixed(lambda y: self.plain.loss(score, y, params), y)

    def terms(self, score: Array, y: Array, free: Array, smoothing: Scalar) -> Terms:
        return self._mixed(lambda y: self.plain.terms(score, y, free, smoothing), y)

    @property
    def options(self) -> Options:
        return self.plain.options | super().options

    def with_options(self, **values: Any) -> Loss:
        own = {key: values.pop(key) for key in values.keys() & self.plain.options.keys()}
        return replace(super().with_options(**values), plain=self.plain.with_options(**own))

    def requirements(self) -> Iterator[Requirement]:
        yield from super().requirements()
        yield from self.plain.requirements()

    def for_classes(self, classes: Labels) -> Loss:
        return replace(super().for_classes(classes), plain=self.plain.for_classes(classes))


@pytree
class Unbiased(Reweighting):
    """((1 - r_other)·ℓ(y) - r_own·ℓ(-y)) / (1 - r+ - r-), whose mean is the clean loss ℓ.

    Natarajan et al. (2013), method 1.
    """

    prefix = "unbiased-"
    bounded_below = False
    (gives_probabilities,) = delegated("plain", "gives_probabilities")
    log_probability, flip_probability = delegated("plain", "log_probability", "flip_probability")

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.plain.quadratic

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        pos, neg = self.flip_rates()
        undone = jnp.where(y > 0, pos, neg) / (1 - pos - neg)
        return [(1 + undone, y), (-undone, -y)]


@pytree
class Weighted(Reweighting):
    """Labels +1 weigh 2·(1 - a) and labels -1 weigh 2a, with a = (1 - r+ + r-)/2.

    That moves the best boundary back to the clean one, and the 2 leaves a clean loss as it is.
    Natarajan et al. (2013), method 2.
    """

    prefix = "weighted-"
    convex, decreasing, bounded_below = delegated("plain", "convex", "decreasing", "bounded_below")

    def mixture(self, y: Array) -> list[tuple[Array, Array]]:
        pos, neg = self.flip_rates()
        return [(1 + y * (pos - neg), y)]


@pytree
class Denoised(Correction):
    """Any loss, of features that are replaced by their expected clean values.

    That needs all the training rows, so a learner or the estimator does it, and fits `plain`.
    """

    plain: Loss

    prefix = "denoised-"
    undoes = "features"
    lacks_rates = True
    classes, options, requirements = delegated("plain", "classes", "options", "requirements")
    (gives_probabilities,) = delegated("plain", "gives_probabilities")

    def __post_init__(self) -> None:
        if getattr(self.plain, "undoes", None) == "features":
            raise ValueError(f"{self.plain.name} corrects for noisy features already.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.prefix + self.plain.name

    def with_options(self, **values: Any) -> Loss:
        return replace(self, plain=self.plain.with_options(**values))

    def for_classes(self, classes: Labels) -> Loss:
        return replace(self, plain=self.plain.for_classes(classes))

    def undoable(self) -> Requirement:
        return (
            self.plain.undoable() if isinstance(self.plain, Correction) else Requirement(True, "")
        )

    def with_rates(self, rates: NoiseRates) -> Self:
        raise ValueError(self.rates_lacking(""))

    def rates_lacking(self, remedy: str) -> str:
        return (
            f"{self.name} needs a sample of noisy rows and the rates of their noise. Use it in a "
            "sweep, or give NoiseClassifier the noise."
        )


@pytree
class CorrectedSquared(Correction, Squared):
    """Least squares with Asy-In noise at rates `p` undone through the moments.

    With a = 1 - 2p, the loss of a noisy row is (y - Σ w_j·x_j/a_j - b)² - Σ w_j²·(1/a_j² - 1),
    whose mean is the clean squared loss. The second part is no function of the score, so `Problem`
    takes it off the penalty, whose curvature may then be negative.
    """

    p: ArrayLike | Sequence[float] | None = None

    name = "corrected-squared"
    undoes = "features"
    corrects_moments = True
    multiclass = Loss.multiclass

    @property
    def lacks_rates(self) -> bool:
        return self.p is None

    def with_rates(self, rates: NoiseRates) -> Self:
        return replace(self, p=rates.features) if self.p is None else self

    def requirements(self) -> Iterator[Requirement]:
        yield within("p", self.p, 0, 1)

    def undoable(self) -> Requirement:
        p = array_module(self.p).asarray(0.0 if self.p is None else self.p)
        message = "A feature flipped at rate 0.5 is lost, and cannot be corrected."
        return Requirement((abs(1 - 2 * p) > ROUNDING).all(), message)

    def attenuation(self, features: int) -> Array:
        factors = 1 - 2 * as_floats(0.0 if self.p is None else self.p)
        if factors.size not in (1, features):
            raise ValueError(f"The model has {factors.size} rates for {features} features.")
        return jnp.broadcast_to(factors, (features,))

    def requirements_on(self, X: ArrayLike, weights: ArrayLike) -> Iterator[Requirement]:
        """A flip is a change of sign only between -1 and +1."""
        self.attenuation(np.shape(X)[1])  # which checks the count of rates
        xp = array_module((X, weights, self.p))
        spared = xp.broadcast_to(
            xp.asarray(0.0 if self.p is None else self.p) == 0, np.shape(X)[1:]
        )
        signs = ((abs(xp.asarray(X)) == 1) | xp.reshape(xp.asarray(weights) == 0, (-1, 1))).all(0)
        yield Requirement(
            (spared | signs).all(),
            lambda: (
                f"{self.name} undoes flips of ±1 columns, but column {np.argmin(spared | signs)} "
                "holds other values. Give it the rate 0, or code it ±1 and do not scale it."
            ),
        )
