"""A loss on a curved score, a network's or a kernel's. These only describe what is fitted."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import check_positive, check_range, check_single
from jaxnoise.core.keywords import whole
from jaxnoise.core.names import parse_spec, unknown
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import LearningRate, NetworkOptimizer, PyTree
from jaxnoise.models import named
from jaxnoise.models.base import Model, ModelLike, Options
from jaxnoise.models.custom import required_arguments

Weights: TypeAlias = PyTree


class Layers(Protocol):
    """A network's two pure functions, held by a pytree."""

    def init(self, key: Array, X: Array, outputs: int) -> Weights: ...

    @property
    def apply(self) -> Callable[[Weights, Array], Array]: ...


@pytree
class Perceptron:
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
class OwnLayers:
    start: Callable[..., Weights] = static()
    apply: Callable[[Weights, Array], Array] = static()

    def init(self, key: Array, X: Array, outputs: int) -> Weights:
        by_sizes = required_arguments(self.start) == 3
        return self.start(key, X.shape[1], outputs) if by_sizes else self.start(key, X[:1])


@dataclass(frozen=True, kw_only=True)
class Curved:
    """Its options are its own and its loss's."""

    name: str
    loss: Model
    own_options: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        if self.loss.counts_features:
            raise ValueError(f"{self.loss.name} corrects a linear score, and cannot be curved.")

    @property
    def options(self) -> Options:
        return self.loss.options | {key: getattr(self, key) for key in self.own_options}

    def with_options(self, **values: Any) -> Self:
        for key in values.keys() - self.options.keys():
            raise unknown(f"option of {self.name}", key, ["loss", *self.options])
        own = {key: values.pop(key) for key in values.keys() & set(self.own_options)}
        return dataclasses.replace(self, loss=self.loss.with_options(**values), **own)


@dataclass(frozen=True, kw_only=True)
class Network(Curved):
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
        if not callable(self.learning_rate):
            check_single(learning_rate=self.learning_rate)
            check_positive("learning_rate", self.learning_rate)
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

    @property
    def layers(self) -> Perceptron:
        return Perceptron(self.hidden)

    @property
    def units(self) -> int:
        return sum(self.hidden)


@dataclass(frozen=True, kw_only=True)
class Kernel(Curved):
    features: int = 256
    width: float = 1.0
    own_options: ClassVar[tuple[str, ...]] = ("features", "width")

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["features"] = 2 * math.ceil(whole("features", self.features, 2) / 2)
        check_range("features", self.features, 2, 4096)
        check_single(width=self.width)
        check_positive("width", self.width)


def mlp(
    *, loss: ModelLike = "logistic", optimizer: "NetworkOptimizer | None" = None, **options: Any
) -> Network:
    """A network of dense ReLU layers, for a study or for `jn.train`.

    Args:
        loss: anything that `jn.models.get` accepts.
        optimizer: an optax optimizer; or, so that `learning_rate` stays an option, a function from
            the learning rate to one, such as `optax.sgd`, or its name. By default Adam.
        **options: `hidden` (64, or a size for each layer), `epochs` (50), `batch_size` (32),
            `learning_rate` (0.001, or an optax schedule), `early_stopping` (a share of the training
            rows, whose loss then chooses the epoch), and the loss's own.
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

    Args:
        init: `init(key, features, outputs)`, or as in Flax `init(key, X)`, gives a pytree of
            arrays. α penalises those with two or more axes.
        apply: `apply(weights, X)` gives the scores of X, (rows, features): one for each row with
            two classes, and K with more.
    """
    if not (callable(init) and callable(apply)):
        raise ValueError("A network takes two functions, init and apply.")
    layers = OwnLayers(init, apply)
    described = Network(name=name, loss=named.get(loss), own_layers=layers, optimizer=optimizer)
    return described.with_options(**options)


def rbf(*, loss: ModelLike = "logistic", **options: Any) -> Kernel:
    """Any linear model on random Fourier features of a Gaussian kernel, for a study.

    The kernel is exp(-‖x - x'‖² / (width²·v)), where v is the total variance of the training rows.
    `options` are `features` (256), `width` (1) and the loss's own.
    """
    return Kernel(name="rbf", loss=named.get(loss)).with_options(**options)


_NAMED: dict[str, Callable[..., Curved]] = {"mlp": mlp, "rbf": rbf}
_WORD = re.compile(r"(?<=[:,])\s*(loss|optimizer)\s*=([^,]*)")  # options that take a name


def as_curved(model: object, **given: Any) -> Curved | None:
    """What a name such as `mlp:loss=gce,hidden=128/128` stands for; None for a linear model."""
    if isinstance(model, str) and named.is_curved(model):
        name, numbers = parse_spec(_WORD.sub("", model))
        return _NAMED[name](**numbers | dict(_WORD.findall(model)) | given)
    return model if isinstance(model, Curved) else None
