"""Minibatch descent on Σ weight·loss + (α/2)·‖weights‖² + β·prior, an epoch at a time."""

import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.labels import Labels
from jaxnoise.core.optimizers import adam, as_optimizer, of_learning_rate, trial_step, update
from jaxnoise.core.pytree import cast, pytree, replace, select, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import Optimizer, PyTree
from jaxnoise.core.user_function import UserFunction
from jaxnoise.linear.problem import times_weights
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.architectures import Layers, Mlp, Network, UserLayers, Weights, trainable
from jaxnoise.models.correction import can_undo
from jaxnoise.models.loss import Loss
from jaxnoise.networks.order import BatchOrder, held_out

LEARNING_RATE = 0.001
_FAR = 1e6  # weights this many times as large show whether the objective has a floor
# Below this many rows an epoch has so few steps that the default learning rate rises in proportion.
FEW_ROWS, MOST_SPEED_UP = 640, 10


class Point(NamedTuple):
    """All that is learned."""

    weights: Weights
    raw: Array  # the loss's own parameters, unconstrained. Users' masks go by these two names.

    @property
    def moving(self) -> PyTree:
        """What the optimizer sees: if possible the weights alone, which a user's mask matches."""
        return self if self.raw.size else self.weights

    def moved_to(self, moving: PyTree) -> "Point":
        return moving if self.raw.size else self._replace(weights=moving)


class Best(NamedTuple):
    """The point that early stopping would end on, were training to stop now."""

    point: Point
    steps: Array
    held_loss: Array


class Descent(NamedTuple):
    """What each step changes."""

    point: Point
    optimizer: PyTree
    steps: Array


class State(NamedTuple):
    descent: Descent
    order: BatchOrder
    epoch: Array
    best: Best | None  # under early stopping


class TrainingData(NamedTuple):
    """What stays the same from epoch to epoch."""

    rows: Rows
    batches: ArrayLike  # in an epoch; the same in every lane
    held: Array  # (rows,): whether a row is held out to stop on
    untrained: dict[str, Weights]  # a Flax module's other collections
    learning_rate: Array
    first_objective: Array


class Ending(NamedTuple):
    weights: Weights
    params: dict[str, Array]
    objective: Array
    steps: Array
    status: Array


@pytree
class Trainer:
    """The loss, its options, the learning rate and the penalties are data."""

    loss: Loss
    layers: Layers
    optimizer: UserFunction  # of the learning rate
    learning_rate: ArrayLike
    speed_up: ArrayLike  # the most by which few rows may raise it
    held_share: ArrayLike | None  # None without early stopping
    batch_size: int = static()
    alpha: ArrayLike = 1.0
    beta: ArrayLike = 1.0

    @classmethod
    def of(cls, network: Network, loss: Loss, features: int) -> Self:
        """The trainer for this form of the network's loss, with the user's code as it stands."""
        rate, layers = network.learning_rate, network.layers
        X = jax.ShapeDtypeStruct((2, features), jnp.float32)
        if isinstance(network, Mlp):
            network.check_size(features, loss.classes.score_count)
        if isinstance(layers, UserLayers):
            layers = _fingerprinted(layers, X, loss.classes)
        make = of_learning_rate(adam if network.optimizer is None else network.optimizer, rate)
        optimizer = UserFunction.of(make, arguments=1)
        if make is not adam:  # a mask shows only on the real weights
            shapes = jax.eval_shape(
                functools.partial(_first_point, layers, loss), jax.random.key(0), X
            )
            optimizer = optimizer.fingerprinted(functools.partial(_optimizer_probe, shapes[0]))
        return cls(
            loss=loss,
            layers=layers,
            optimizer=optimizer,
            learning_rate=LEARNING_RATE if rate is None or callable(rate) else rate,
            speed_up=float(MOST_SPEED_UP if rate is None else 1),
            held_share=network.early_stopping or None,
            batch_size=network.batch_size,
        )

    def in_precision(self, dtype: DTypeLike) -> Self:
        numbers = {name: jnp.asarray(getattr(self, name), dtype) for name in ("alpha", "beta")}
        return replace(self, loss=cast(self.loss, dtype), **numbers)

    def _optimizer(self, data: TrainingData) -> Optimizer:
        return as_optimizer(self.optimizer(data.learning_rate))

    def _scores(self, weights: Weights, X: Array, data: TrainingData) -> Array:
        weights = {**weights, **data.untrained} if data.untrained else weights
        return scores_of(self.layers, weights, X, self.loss.classes)

    def data_loss(self, point: Point, rows: Rows, data: TrainingData) -> Array:
        scores = self._scores(point.weights, rows.X, data)
        return self.loss.select(lambda loss: _total(loss, rows, scores, point.raw))

    def penalty(self, point: Point) -> Array:
        matrices = [leaf for leaf in jax.tree.leaves(point.weights) if leaf.ndim > 1]
        squares = sum(jnp.sum(matrix**2) for matrix in matrices)
        return self.alpha * squares / 2 + self.beta * self.loss.parameters.prior(point.raw)

    def objective(self, point: Point, data: TrainingData) -> Array:
        return self.data_loss(point, _only(data.rows, ~data.held), data) + self.penalty(point)

    def shares(self, batch: Rows, count: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        """The weights of the batch's loss and of the penalty in a step on the objective per row."""
        in_batch = jnp.maximum(jnp.sum(batch.weights > 0, dtype=batch.dtype), 1)
        return 1 / in_batch, 1 / jnp.asarray(count, batch.dtype)

    def step(self, state: Descent, batch: Rows, count: ArrayLike, data: TrainingData) -> Descent:
        point, (of_loss, of_penalty) = state.point, self.shares(batch, count)

        def value_of(moving: PyTree) -> Array:
            at = point.moved_to(moving)
            return of_loss * self.data_loss(at, batch, data) + of_penalty * self.penalty(at)

        # Differentiating through the choice of loss would take twice as long to compile.
        (scores, free, penalty), pull_back = jax.vjp(
            lambda at: (self._scores(at.weights, batch.X, data), at.raw, self.penalty(at)), point
        )
        loss, slopes = self.loss.select(
            lambda loss: jax.value_and_grad(_total, (2, 3))(loss, batch, scores, free)
        )
        (gradient,) = pull_back(
            (*(of_loss * slope for slope in slopes), jnp.full_like(penalty, of_penalty))
        )
        value = of_loss * loss + of_penalty * penalty
        updates, optimizer = update(
            self._optimizer(data), gradient.moving, state.optimizer, point.moving, value, value_of
        )
        moved = jax.tree.map(lambda a, b: a + b.astype(a.dtype), point.moving, updates)
        return Descent(point.moved_to(moved), optimizer, state.steps + 1)

    def begin(self, key: Array, rows: Rows, axis: str | None = None) -> tuple[TrainingData, State]:
        """The data and the first state. In a study's lanes, only some rows have weight."""
        for_weights, for_order, for_holding = jax.random.split(key, 3)
        point, untrained = _first_point(self.layers, self.loss, for_weights, rows.X)
        held = jnp.zeros(rows.count, bool)
        if self.held_share is not None:
            held = held_out(for_holding, rows.weights > 0, self.held_share, rows.groups)
        order = BatchOrder.of(for_order, (rows.weights > 0) & ~held)
        # A count that is known at once lets `grad` through the loop over the batches.
        most = rows.count if axis is None else jax.lax.pmax(order.size, axis)
        speed_up = jnp.clip(FEW_ROWS / order.size, 1, self.speed_up)
        data = TrainingData(
            rows=rows,
            batches=-(-most // self.batch_size),
            held=held,
            untrained=untrained,
            learning_rate=jnp.asarray(self.learning_rate * speed_up, rows.dtype),
            first_objective=jnp.zeros(()),
        )
        zero = jnp.int32(0)
        best = (
            None if self.held_share is None else Best(point, zero, jnp.array(jnp.inf, rows.dtype))
        )
        descent = Descent(point, self._optimizer(data).init(point.moving), zero)
        return data._replace(first_objective=self.objective(point, data)), State(
            descent=descent, order=order, epoch=zero, best=best
        )

    def epoch(self, data: TrainingData, state: State) -> State:
        order, best = state.order.shuffled(state.epoch), state.best

        def step(number: Array, descent: Descent) -> Descent:
            at, real = order.batch(number, self.batch_size)
            batch = data.rows.pick(lambda array, axis: jnp.take(array, at, axis, mode="clip"))
            moved = self.step(descent, _only(batch, real), order.size, data)
            return select(real[0], moved, descent)  # another lane may have a batch more

        descent = jax.lax.fori_loop(0, data.batches, step, state.descent)
        if best is not None:
            held_loss = self.data_loss(descent.point, _only(data.rows, data.held), data)
            now = Best(descent.point, descent.steps, held_loss)
            best = select((held_loss <= best.held_loss) | (state.epoch == 0), now, best)
        return State(descent=descent, order=order, epoch=state.epoch + 1, best=best)

    def trained(self, data: TrainingData, state: State, epochs: ArrayLike) -> State:
        return jax.lax.fori_loop(0, epochs, lambda _, state: self.epoch(data, state), state)

    def ending(self, data: TrainingData, state: State) -> Ending:
        """Running out of epochs is no failure. Ending far above the start is, and so is ending
        below 0 on a way down that has no end."""
        end = state.descent if state.best is None else state.best

        def magnified(factor: float) -> Array:
            weights = jax.tree.map(lambda leaf: factor * leaf, end.point.weights)
            return self.objective(end.point._replace(weights=weights), data)

        first, last, far = data.first_objective, magnified(1.0), magnified(_FAR)
        reasons = [
            (~(last <= first + 2 * jnp.abs(first)), Status.DIVERGED),
            ((last < 0) & ~(far > -1e3 * data.rows.weights.sum()), Status.UNBOUNDED),
            (~data.rows.have_two_classes(), Status.SINGLE_CLASS),
            (~jnp.isfinite(first), Status.NON_FINITE),
            (~can_undo(self.loss), Status.UNCORRECTABLE),
        ]
        return Ending(
            weights={**end.point.weights, **data.untrained}
            if data.untrained
            else end.point.weights,
            params=self.loss.parameters.constrain(end.point.raw),
            objective=last,
            steps=end.steps,
            status=last_that_holds(jnp.int32(Status.CONVERGED), reasons),
        )


@pytree
class LinearLayer:
    """A linear model as a network, so that an optimizer's steps on it can be followed."""

    fit_intercept: bool = static()
    penalize_intercept: bool = static()

    def init(self, key: Array, X: Array, outputs: int) -> Weights:
        """Beside 0, which may be a stationary point. Only an array of two axes is penalised."""
        coef = 1e-7 * jax.random.normal(key, (X.shape[1], outputs), jnp.float32)
        return coef, jnp.zeros((1, outputs) if self.penalize_intercept else outputs)

    def apply(self, weights: Weights, X: Array) -> Array:
        coef, intercept = weights
        return X @ coef + self.fit_intercept * intercept.reshape(1, -1)


@pytree
class WholeSteps(Trainer):
    """Steps on the objective itself, as `jn.fit`'s optimizer takes them, and not on its mean."""

    def shares(self, batch: Rows, count: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        return 1.0, 1.0


def scores_of(layers: Layers, weights: Weights, X: Array, classes: Labels) -> Array:
    """The network's scores as a loss takes them, with the rows on the last axis."""
    with jax.default_matmul_precision("highest"):  # a GPU's default is lower
        outputs = jnp.asarray(layers.apply(weights, X), X.dtype)
    scores = classes.scores_from(outputs)
    if scores.shape != (*classes.score_shape, len(X)):
        raise ValueError(
            f"The network must give scores of shape {(len(X), classes.score_count)} for {len(X)} "
            f"rows and {classes.count} classes, not {outputs.shape}."
        )
    return scores


def _only(rows: Rows, chosen: Array) -> Rows:
    return replace(rows, label_weights=rows.label_weights * chosen[None, :])


def _total(loss: Loss, rows: Rows, scores: Array, free: Array) -> Array:
    params = loss.parameters.constrain(free)
    each = zip(rows.labels, rows.label_weights, strict=True)
    losses = (times_weights(weights, loss.loss(scores, y, params)) for y, weights in each)
    return jnp.sum(sum(losses)).astype(scores.dtype)


def _first_point(
    layers: Layers, loss: Loss, key: Array, X: Array
) -> tuple[Point, dict[str, Weights]]:
    """The starting weights in X's precision, and apart from them what is not trained."""

    def as_array(leaf: ArrayLike) -> Array:
        if not isinstance(leaf, float) and not hasattr(leaf, "dtype"):
            raise ValueError(f"A network's init must give only arrays of floats, not {leaf!r}.")
        return jnp.asarray(leaf, X.dtype)

    weights, untrained = trainable(layers.init(key, X, loss.classes.score_count))
    free = jnp.array(loss.parameters.start, X.dtype)
    return Point(jax.tree.map(as_array, weights), free), untrained


def _fingerprinted(layers: UserLayers, X: jax.ShapeDtypeStruct, classes: Labels) -> UserLayers:
    def start(initialiser: UserFunction) -> Weights:
        rows = jnp.ones(X.shape, X.dtype)
        return replace(layers, initialiser=initialiser).init(
            jax.random.key(0), rows, classes.score_count
        )

    def slopes(function: UserFunction) -> PyTree:
        own, rows = replace(layers, function=function), jnp.ones(X.shape, X.dtype)
        total = jax.value_and_grad(lambda w: scores_of(own, w, rows, classes).sum(), allow_int=True)
        value, gradient = total(start(layers.initialiser))
        return value, [leaf for leaf in jax.tree.leaves(gradient) if leaf.dtype != jax.float0]

    return UserLayers(
        layers.initialiser.fingerprinted(start), layers.function.fingerprinted(slopes)
    )


def _optimizer_probe(shapes: Point, make: UserFunction) -> PyTree:
    point = jax.tree.map(lambda leaf: jnp.ones(leaf.shape, leaf.dtype), shapes)
    return trial_step(as_optimizer(make(jnp.ones((), jnp.float32))), point.moving)
