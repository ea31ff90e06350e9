"""Minibatch descent on Σ mass·loss + (α/2)·‖weights‖² + β·prior, an epoch at a time."""

import dataclasses
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxnoise.core.pytree import pytree, select, static
from jaxnoise.core.types import PyTree
from jaxnoise.core.user_function import Traced
from jaxnoise.linear.optimizers import update
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.models.base import Model
from jaxnoise.models.curved import Layers, Network, Weights
from jaxnoise.networks.optimizers import recipe_for
from jaxnoise.networks.order import Deck, held_out

_SETTINGS = ("learning_rate", "alpha", "beta")
_FAR = 1e6  # weights this many times as large show whether the objective has a floor


class Rows(NamedTuple):
    X: Array
    y: Array
    mass: Array


class Point(NamedTuple):
    """All that is learned."""

    weights: Weights
    raw: Array  # the loss's own parameters

    @property
    def moving(self) -> PyTree:
        """What the optimizer sees: if possible the weights alone, which a user's mask matches."""
        return self if self.raw.size else self.weights

    def moved_to(self, moving: PyTree) -> "Point":
        return moving if self.raw.size else self._replace(weights=moving)


class Kept(NamedTuple):
    """The point that training would end on, were it to stop now."""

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
    deck: Deck
    epoch: Array
    kept: Kept | None  # under early stopping


class Course(NamedTuple):
    """What stays the same from epoch to epoch."""

    rows: Rows
    batches: ArrayLike  # in an epoch; the same in every lane
    held: Array  # (rows,): whether a row is held out to stop on
    first_objective: Array


@pytree
class Trainer:
    """The loss, its options, the learning rate and the penalties are data."""

    loss: Model
    layers: Traced
    recipe: Traced
    learning_rate: ArrayLike
    alpha: ArrayLike
    beta: ArrayLike
    held_share: ArrayLike | None  # None without early stopping
    batch_size: int = static()

    @classmethod
    def of(
        cls, network: Network, loss: Model, features: int, alpha: ArrayLike, beta: ArrayLike
    ) -> Self:
        """For this form of the network's loss, with the user's code as it now stands."""
        recipe, rate = recipe_for(network.optimizer, network.learning_rate)
        known = Traced.of_ours if network.own_layers is None else Traced.of
        layers = known(network.layers, functools.partial(_probe, features, loss.classes))
        held_share = network.early_stopping or None
        return cls(loss, layers, recipe, rate, alpha, beta, held_share, network.batch_size)

    def astype(self, dtype: DTypeLike) -> Self:
        numbers: dict[str, Any] = {name: jnp.asarray(vars(self)[name], dtype) for name in _SETTINGS}
        return dataclasses.replace(self, loss=self.loss.astype(dtype), **numbers)

    def scores(self, weights: Weights, X: Array) -> Array:
        return scores_of(self.layers.tree, weights, X, self.loss.classes)

    def data_loss(self, point: Point, rows: Rows) -> Array:
        scores = self.scores(point.weights, rows.X)
        return self.loss.select(lambda model: _total(model, rows, scores, point.raw))

    def penalty(self, point: Point) -> Array:
        matrices = [leaf for leaf in jax.tree.leaves(point.weights) if leaf.ndim > 1]
        squares = sum(jnp.sum(matrix**2) for matrix in matrices)
        return self.alpha * squares / 2 + self.beta * self.loss.prior(point.raw)

    def shares(self, batch: Rows, count: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        """Of the batch's loss and of the penalty in a step: the objective, a row."""
        in_batch = jnp.maximum(jnp.sum(batch.mass > 0, dtype=batch.mass.dtype), 1)
        return 1 / in_batch, 1 / jnp.asarray(count, in_batch.dtype)

    def update(self, state: Descent, batch: Rows, count: ArrayLike) -> Descent:
        point, (of_loss, of_penalty) = state.point, self.shares(batch, count)

        def value_of(moving: PyTree) -> Array:
            at = point.moved_to(moving)
            return of_loss * self.data_loss(at, batch) + of_penalty * self.penalty(at)

        # Differentiating through the choice of loss would take twice as long to compile.
        (scores, raw, penalty), pull_back = jax.vjp(
            lambda at: (self.scores(at.weights, batch.X), at.raw, self.penalty(at)), point
        )
        loss, slopes = self.loss.select(
            lambda model: jax.value_and_grad(_total, (2, 3))(model, batch, scores, raw)
        )
        (gradient,) = pull_back(
            (*(of_loss * slope for slope in slopes), jnp.full_like(penalty, of_penalty))
        )
        value, rule = of_loss * loss + of_penalty * penalty, self.recipe(self.learning_rate)
        updates, optimizer = update(
            rule, gradient.moving, state.optimizer, point.moving, value, value_of
        )
        moved = jax.tree.map(lambda a, b: a + b.astype(a.dtype), point.moving, updates)
        return Descent(point.moved_to(moved), optimizer, state.steps + 1)

    def objective(self, point: Point, course: Course) -> Array:
        rows = course.rows._replace(mass=course.rows.mass * ~course.held)
        return self.data_loss(point, rows) + self.penalty(point)

    def begin(
        self, key: Array, rows: Rows, groups: Array | None = None, axis: str | None = None
    ) -> tuple[Course, State]:
        """Under `axis`, the name of a study's lanes, only some of the rows have mass."""
        for_weights, for_order, for_holding = jax.random.split(key, 3)
        dtype, room = rows.X.dtype, len(rows.y)
        weights = self.layers.tree.init(for_weights, rows.X, self.loss.classes or 1)
        point = Point(_in(dtype, weights), jnp.array(self.loss.initial_raw(), dtype))

        held = jnp.zeros(room, bool)
        if self.held_share is not None:
            held = held_out(for_holding, rows.mass > 0, self.held_share, groups)
        deck = Deck.of(for_order, (rows.mass > 0) & ~held)
        # A count that is known at once lets `grad` through the loop over the batches.
        most = room if axis is None else jax.lax.pmax(deck.size, axis)
        course = Course(rows, -(-most // self.batch_size), held, jnp.zeros(()))

        zero = jnp.int32(0)
        kept = None if self.held_share is None else Kept(point, zero, jnp.array(jnp.inf, dtype))
        descent = Descent(point, self.recipe(self.learning_rate).init(point.moving), zero)
        first = self.objective(point, course)
        return course._replace(first_objective=first), State(descent, deck, zero, kept)

    def epoch(self, course: Course, state: State) -> State:
        deck, kept = state.deck.shuffled(state.epoch), state.kept

        def step(number: Array, descent: Descent) -> Descent:
            at, real = deck.batch(number, self.batch_size)
            X, y, mass = (part.at[at].get(mode="promise_in_bounds") for part in course.rows)
            moved = self.update(descent, Rows(X, y, mass * real), deck.size)
            return select(real[0], moved, descent)  # another lane may have a batch more

        descent = jax.lax.fori_loop(0, course.batches, step, state.descent)
        if kept is not None:
            held = course.rows._replace(mass=course.rows.mass * course.held)
            now = Kept(descent.point, descent.steps, self.data_loss(descent.point, held))
            kept = select((now.held_loss <= kept.held_loss) | (state.epoch == 0), now, kept)
        return State(descent, deck, state.epoch + 1, kept)

    def ending(self, course: Course, state: State) -> "Ending":
        """Running out of epochs is no failure. Ending far above the start is, and so is ending
        below 0 on a way down that has no end."""
        end = state.descent if state.kept is None else state.kept

        def magnified(factor: float) -> Array:
            weights = jax.tree.map(lambda leaf: factor * leaf, end.point.weights)
            return self.objective(end.point._replace(weights=weights), course)

        first, (y, mass) = course.first_objective, course.rows[1:]
        last, far = magnified(1.0), magnified(_FAR)
        reasons = [
            (~(last <= first + 2 * jnp.abs(first)), Status.DIVERGED),
            ((last < 0) & ~(far > -1e3 * mass.sum()), Status.UNBOUNDED),
            (jnp.all((y == y[state.deck.order[0]]) | ~(mass > 0)), Status.SINGLE_CLASS),
            (~jnp.isfinite(first), Status.NON_FINITE),
            (~jnp.asarray(self.loss.can_undo()), Status.UNCORRECTABLE),
        ]
        status = last_that_holds(jnp.int32(Status.CONVERGED), reasons)
        params = self.loss.constrain(end.point.raw)
        return Ending(end.point.weights, params, last, end.steps, status)


class Ending(NamedTuple):
    weights: Weights
    params: dict[str, Array]
    objective: Array
    steps: Array
    status: Array


def scores_of(layers: Layers, weights: Weights, X: Array, classes: int | None) -> Array:
    """As a loss takes them: (rows,) for two classes, and (K, rows) for more."""
    scores = jnp.asarray(layers.apply(weights, X), X.dtype)
    if classes is None and scores.shape in ((len(X),), (len(X), 1)):
        return scores.reshape(len(X))
    if scores.shape != (len(X), classes or 2):
        raise ValueError(
            f"The network must give scores of shape {(len(X), classes or 1)} for {len(X)} rows "
            f"and {classes or 2} classes, not {scores.shape}."
        )
    return scores.T if classes else scores[:, 1] - scores[:, 0]


def _total(model: Model, rows: Rows, scores: Array, raw: Array) -> Array:
    losses = jnp.where(rows.mass > 0, model.loss(scores, rows.y, model.constrain(raw)), 0)
    return jnp.sum(rows.mass * losses).astype(scores.dtype)


def _in(dtype: DTypeLike, weights: Weights) -> Weights:
    def cast(leaf: ArrayLike) -> Array:
        if not isinstance(leaf, float) and not hasattr(leaf, "dtype"):
            raise ValueError(f"A network's init must give only arrays of floats, not {leaf!r}.")
        return jnp.asarray(leaf, dtype)

    return jax.tree.map(cast, weights)


def _probe(features: int, classes: int | None, layers: Layers) -> PyTree:
    X = jnp.ones((2, features), jnp.float32)
    weights = _in(X.dtype, layers.init(jax.random.key(0), X, classes or 1))
    return weights, jax.value_and_grad(lambda w: scores_of(layers, w, X, classes).sum())(weights)
