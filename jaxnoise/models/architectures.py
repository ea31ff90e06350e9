"""Models that are more than a loss: networks, kernels and relabelling. These only describe one."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import check, check_range, check_single, positive
from jaxnoise.core.keywords import whole
from jaxnoise.core.names import parse_spec, unknown
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.storing import Storable
from jaxnoise.core.types import LearningRate, NetworkOptimizer, PyTree
from jaxnoise.core.user_function import UserFunction, required_arguments
from jaxnoise.models import named
from jaxnoise.models.corrected_losses import Denoised
from jaxnoise.models.loss import Loss, ModelLike, Options

Weights: TypeAlias = PyTree

MAX_EPOCHS = 100_000
MAX_LAYERS, MAX_UNITS, MAX_WEIGHTS = 64, 2**16, 2**25  # of an mlp, in all


class Layers(Protocol):
    """A network's two pure functions, held by a pytree."""

    def init(self, key: Array, X: Array, outputs: int) -> Weights: ...

    def apply(self, weights: Weights, X: Array) -> Array:
        """The outputs, (rows, outputs), for X, (rows, features)."""


@pytree
class Perceptron(Storable):
    """Dense layers with ReLU between them, which start as Glorot and Bengio's do.

    Weights are (outputs, inputs) and the rows come last, so that the products which find their
    gradients need no transposes.
    """

    hidden: tuple[int, ...] = static()

    def init(self, key: Array, X: Array, outputs: int) -> Weights:
        shapes = list(itertools.pairwise([X.shape[1], *self.hidden, outputs]))
        draw = jax.nn.initializers.glorot_uniform()
        return [
            {"weights": draw(key, shape, jnp.float32).T, "bias": jnp.zeros(shape[1])}
            for key, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
        ]

    def apply(self, weights: Weights, X: Array) -> Array:
        *inner, last = weights
        units = X.T
        for layer in inner:
            units = jax.nn.relu(layer["weights"] @ units + layer["bias"][:, None])
        return (last["weights"] @ units + last["bias"][:, None]).T


@pytree
class UserLayers(Storable):
    initialiser: UserFunction
    function: UserFunction

    @classmethod
    def of(cls, init: Callable[..., Weights], apply: Callable[[Weights, Array], Array]) -> Self:
        by_sizes = required_arguments(init) == 3
        return cls(UserFunction.of(init, 3 if by_sizes else 2), UserFunction.of(apply, 2))

    def init(self, key: Array, X: Array, outputs: int) -> Weights:
        if self.initialiser.arguments == 3:
            return self.initialiser(key, X.shape[1], outputs)
        return self.initialiser(key, X[:1])

    def apply(self, weights: Weights, X: Array) -> Array:
        return self.function(weights, X)


def trainable(weights: Weights) -> tuple[Weights, dict[str, Weights]]:
    """What is trained, and any collections that Flax keeps beside `params`, such as batch_stats."""
    if isinstance(weights, Mapping) and "params" in weights and len(weights) > 1:
        others = {name: part for name, part in weights.items() if name != "params"}
        if all(isinstance(part, Mapping) for part in weights.values()):
            return {"params": weights["params"]}, others
    return weights, {}


@dataclass(frozen=True, kw_only=True)
class Architecture(Storable):
    """A loss, and what gives it its scores. Its options are its own and the loss's."""

    name: str
    loss: Loss
    own_options: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        if self.loss.corrects_moments:
            raise ValueError(f"{self.loss.name} corrects a linear score, and cannot be curved.")

    @property
    def options(self) -> Options:
        return self.loss.options | {key: getattr(self, key) for key in self.own_options}

    def with_options(self, **values: Any) -> Self:
        for key in values.keys() - self.options.keys() - {"transition"}:
            raise unknown(f"option of {self.name}", key, ["loss", *self.options])
        own = {key: values.pop(key) for key in values.keys() & set(self.own_options)}
        return dataclasses.replace(self, loss=named.get(self.loss, **values), **own)


@dataclass(frozen=True, kw_only=True)
class Network(Architecture):
    own_layers: Layers | None = None
    epochs: int = 50
    batch_size: int = 32
    learning_rate: LearningRate | None = None
    optimizer: "NetworkOptimizer | None" = None
    early_stopping: float = 0.0
    own_options: ClassVar[tuple[str, ...]] = (
        *("epochs", "batch_size", "learning_rate", "early_stopping"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update({n: whole(n, getattr(self, n), 1) for n in ("epochs", "batch_size")})
        check_range("epochs", self.epochs, 1, MAX_EPOCHS)
        if not callable(self.learning_rate):
            check_single(learning_rate=self.learning_rate)
            check([positive("learning_rate", self.learning_rate)])
        if isinstance(self.early_stopping, tuple) or not 0 <= self.early_stopping <= 0.5:
            raise ValueError(
                "early_stopping is the share of the training rows to hold out, from 0 to 0.5, "
                f"not {self.early_stopping!r}."
            )

    @property
    def layers(self) -> Layers:
        assert self.own_layers is not None
        return self.own_layers

    @property
    def units(self) -> int:
        """About how many numbers it holds for each row that it scores."""
        return 128


@dataclass(frozen=True, kw_only=True)
class Mlp(Network):
    hidden: tuple[int, ...] = (64,)
    own_options: ClassVar[tuple[str, ...]] = ("hidden", *Network.own_options)

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = self.hidden if isinstance(self.hidden, Sequence) else [self.hidden]
        vars(self)["hidden"] = tuple(whole("hidden", size, 1) for size in sizes)
        self.check_size(features=1, outputs=1)

    def check_size(self, features: int, outputs: int) -> None:
        """Refuse layers that are too large for a table with so many features and scores."""
        shapes = itertools.pairwise([features, *self.hidden, outputs])
        for what, size, limit in (
            ("hidden layers", len(self.hidden), MAX_LAYERS),
            ("hidden units", self.units, MAX_UNITS),
            ("weights", sum(map(math.prod, shapes)), MAX_WEIGHTS),
        ):
            if size > limit:
                raise ValueError(
                    f"{self.name} is too large: it has {size:,} {what}, and the limit is {limit:,}."
                )

    @property
    def layers(self) -> Perceptron:
        return Perceptron(self.hidden)

    @property
    def units(self) -> int:
        return sum(self.hidden)


@dataclass(frozen=True, kw_only=True)
class Kernel(Architecture):
    features: int = 256
    width: float = 1.0
    own_options: ClassVar[tuple[str, ...]] = ("features", "width")

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["features"] = 2 * math.ceil(whole("features", self.features, 2) / 2)
        check_range("features", self.features, 2, 4096)
        check_single(width=self.width)
        check([positive("width", self.width)])


@dataclass(frozen=True, kw_only=True)
class Relabelled(Architecture):
    """A linear fit to the soft labels that some checked rows suggest."""

    own_options: ClassVar[tuple[str, ...]] = ()


def mlp(
    *, loss: ModelLike = "logistic", optimizer: "NetworkOptimizer | None" = None, **options: Any
) -> Network:
    """A network of dense ReLU layers, for a study or for `jn.train`.

    It may have 64 layers, 65,536 units and 2²⁵ weights in all, and train for 100,000 epochs.
    Another `hidden` or `batch_size` compiles again, but another learning rate, penalty or count of
    epochs does not. Early stopping holds out whole groups, and `steps` then counts to the epoch
    that it keeps. A history shows the best epoch so far.

    Args:
        loss: anything that `jn.models.get` accepts.
        optimizer: an optax optimizer; or, so that `learning_rate` stays an option, a function from
            the learning rate to one, such as `optax.sgd`, or its name. By default Adam.
        **options: `hidden` (64, or a size for each layer), `epochs` (50), `batch_size` (32),
            `learning_rate` (a number or a schedule), `early_stopping` (a share of the training
            rows, whose loss then chooses the epoch), and the loss's own. The learning rate is 0.001
            by default. That default rises in proportion below 640 training rows, to at most 0.01,
            since their epochs have so few steps.
    """
    return Mlp(name="mlp", loss=named.get(loss), optimizer=optimizer).with_options(**options)


def network(
    init: Callable[..., Weights],
    apply: Callable[[Weights, Array], Array],
    *,
    loss: ModelLike = "logistic",
    optimizer: "NetworkOptimizer | None" = None,
    name: str = "network",
    **options: Any,
) -> Network:
    """A network of your own, from two pure functions. The rest is as in `mlp`.

    An optimizer's masks and labels have the structure of the weights or, if the loss learns
    parameters, of a named pair (`weights`, `raw`).

    Args:
        init: `init(key, features, outputs)`, or as in Flax `init(key, X)`, gives a pytree of
            arrays. α penalises those with two or more axes. Of a Flax module's collections, only
            `params` is trained.
        apply: `apply(weights, X)` gives the scores of X, (rows, features): one for each row with
            two classes, and K with more.
    """
    if not (callable(init) and callable(apply)):
        raise ValueError("A network takes two functions, init and apply.")
    layers = UserLayers.of(init, apply)
    described = Network(name=name, loss=named.get(loss), own_layers=layers, optimizer=optimizer)
    return described.with_options(**options)


def rbf(*, loss: ModelLike = "logistic", **options: Any) -> Kernel:
    """Any linear model on random Fourier features of a Gaussian kernel, for a study.

    The kernel is exp(-‖x - x'‖² / (width²·v)), where v is the total variance of the training rows,
    plus its linear term 2·x·x' / (width²·v), which random features give poorly on wide tables.
    `options` are `features` (256), `width` (1) and the loss's own. `features` is made even, and is
    at most 4,096. The frequencies follow from the seed and the repeat, and noise strikes the
    table's own columns before they are made.
    """
    return Kernel(name="rbf", loss=named.get(loss)).with_options(**options)


def _checked_logistic(**options: Any) -> Relabelled:
    if options:
        raise ValueError(f"{named.CHECKED} has no options, but got {min(options)}.")
    return Relabelled(name=named.CHECKED, loss=named.get("logistic"))


_NAMED: dict[str, Callable[..., Architecture]] = {
    "mlp": mlp,
    "rbf": rbf,
    named.CHECKED: _checked_logistic,
}
_WORD = re.compile(r"(?<=[:,])\s*(loss|optimizer)\s*=([^,]*)")  # options that take a name


def as_architecture(model: object, **given: Any) -> Architecture | None:
    """What a name such as `mlp:loss=gce,hidden=128/128` stands for; None for a linear model."""
    if isinstance(model, str) and named.is_architecture(model):
        name, numbers = parse_spec(_WORD.sub("", model))
        options: dict[str, Any] = numbers | dict(_WORD.findall(model)) | given
        if name == Denoised.prefix + named.CHECKED:
            raise ValueError(f"{named.CHECKED} cannot be denoised. Use one or the other.")
        if name.startswith(Denoised.prefix):
            options["loss"] = Denoised(named.get(options.get("loss", "logistic")))
        return _NAMED[name.removeprefix(Denoised.prefix)](**options)
    return model if isinstance(model, Architecture) else None
