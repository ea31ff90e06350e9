"""From a study's `models=` to its candidates."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxnoise import models
from jaxnoise.core import grids
from jaxnoise.core.names import distinct
from jaxnoise.data.limits import MAX_ROWS
from jaxnoise.engine.learners.base import Candidate, Fitting, Rosters
from jaxnoise.engine.learners.kernel import KernelCandidate
from jaxnoise.engine.learners.linear import LinearCandidate
from jaxnoise.engine.learners.network import HistoryCandidate, NetworkCandidate
from jaxnoise.engine.learners.sklearn import SklearnLearner
from jaxnoise.engine.learners.varied import Varied
from jaxnoise.models.base import Model
from jaxnoise.models.classes import for_classes
from jaxnoise.models.curved import Curved, Kernel, Network, as_curved
from jaxnoise.networks.line import Line, WholeSteps
from jaxnoise.networks.trainer import Trainer

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class _Shape(NamedTuple):
    classes: int | None
    features: int
    fellows: frozenset[str] = frozenset()  # the losses of the study's models of the same kind


class _Entry(NamedTuple):
    """One of `models`, before its options are fixed."""

    name: str
    options: Collection[str]
    candidate: Callable[[str, dict[str, float], _Shape], Candidate]  # of its name and options
    kind: type | None = None
    loss: str = ""


def as_candidates(
    given: object, fitting: Fitting, grid: grids.Grid | None = None
) -> list[Candidate]:
    """For any number of classes that they all take. Their names and grids do not depend on it."""
    rosters_for = as_rosters(given, fitting, grid)
    losses = (model.loss if isinstance(model, Curved) else model for _, model in _named(given))
    many = max([3, *(loss.classes or 0 for loss in losses if isinstance(loss, Model))])
    try:
        return list(rosters_for({None: 1})[None])
    except ValueError:
        with contextlib.suppress(ValueError):
            return list(rosters_for({many: 1})[many])
        raise


def as_rosters(
    given: object, fitting: Fitting, grid: grids.Grid | None = None
) -> Callable[[Mapping[int | None, int]], Rosters]:
    """From a model, a list of models, or a mapping from names to models.

    Their names are checked at once. Once the data is read, the function takes each count of
    classes, with a count of features to trace a user's network on.
    """
    named = _named(given)
    if not named:
        raise ValueError("Give at least one model.")
    grid = grid or {}
    entries = [_entry(model, fitting, grid) for _, model in named]
    grids.check_keys("model", grid, (entry.options for entry in entries))
    names = [name for name, _ in named]
    return lambda shapes: {
        classes: _candidates(names, entries, grid, _Shape(classes, features))
        for classes, features in shapes.items()
    }


def _named(given: object) -> list[tuple[str, Any]]:
    """Each model, after the name that the user gave it, if any."""
    if isinstance(given, Mapping):
        return [(str(name), model) for name, model in given.items()]
    if isinstance(given, str) or hasattr(given, "loss") or not isinstance(given, Sequence):
        return [("", given)]
    return [("", model) for model in given]


def _candidates(
    names: Sequence[str], entries: Sequence[_Entry], grid: grids.Grid, shape: _Shape
) -> list[Candidate]:
    candidates: list[Candidate] = []
    for name, entry in zip(names, entries, strict=True):
        points, taken = grids.points(grid, entry.options), [one.name for one in candidates]
        name = distinct(grids.without(name or entry.name, points[0]), taken)
        shape = shape._replace(fellows=frozenset(e.loss for e in entries if e.kind is entry.kind))
        variants = tuple(entry.candidate(name, values, shape) for values in points)
        candidates.append(Varied(variants, points) if points[0] else variants[0])
    return candidates


def _entry(model: Any, fitting: Fitting, grid: grids.Grid) -> _Entry:
    if isinstance(model, type):
        raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
    if hasattr(model, "get_params"):
        return _classifier(model, fitting, grid)
    described: Any = as_curved(model) or models.get(model)
    kind, build = next(pair for pair in _BUILDERS if isinstance(described, pair[0]))

    def candidate(name: str, values: dict[str, float], shape: _Shape) -> Candidate:
        return build(name, described.with_options(**values), fitting, shape)

    name = model.strip().lower() if isinstance(model, str) else described.name
    loss = described if kind is Model else described.loss
    return _Entry(name, described.options, candidate, kind, loss.name)


def _linear(name: str, loss: Model, fitting: Fitting, shape: _Shape) -> Candidate:
    if not (fitting.history and fitting.optimizer) or loss.counts_features:
        loss = for_classes(loss, shape.classes).traced()
        return LinearCandidate(name, loss, fitting, fellows=shape.fellows)
    anchored = fitting.penalize_intercept or not loss.bounded_below
    line = Line(fitting.fit_intercept, anchored)
    steps = Network(
        name=name, loss=loss, own_layers=line, epochs=fitting.max_steps, batch_size=MAX_ROWS
    )
    return _network(name, steps, fitting, shape, WholeSteps)


def _kernel(name: str, kernel: Kernel, fitting: Fitting, shape: _Shape) -> Candidate:
    loss = for_classes(kernel.loss, shape.classes).traced()
    return KernelCandidate(name, loss, fitting, kernel, fellows=shape.fellows)


def _network(
    name: str, network: Network, fitting: Fitting, shape: _Shape, kind: type[Trainer] = Trainer
) -> Candidate:
    if network.optimizer is None and fitting.optimizer is not None:
        network = dataclasses.replace(network, optimizer=fitting.optimizer.tree.transformation)
    loss = for_classes(network.loss, shape.classes).traced()
    trainer = kind.of(network, loss, shape.features, alpha=1.0, beta=1.0)
    candidate = HistoryCandidate if fitting.history else NetworkCandidate
    return candidate(name, loss, fitting, network, trainer, fellows=shape.fellows)


_BUILDERS: tuple[tuple[type, Callable[..., Candidate]], ...] = (
    (Model, _linear),
    (Kernel, _kernel),
    (Network, _network),
)


def _classifier(model: "BaseEstimator", fitting: Fitting, grid: grids.Grid) -> _Entry:
    from sklearn.base import clone

    params = model.get_params()

    def candidate(name: str, values: dict[str, float], shape: _Shape) -> Candidate:
        values = {k: int(v) if _are_counts(grid[k], params[k]) else v for k, v in values.items()}
        configured = clone(model).set_params(**values) if values else model
        return SklearnLearner(name, configured, fitting, shape.classes)

    return _Entry(type(model).__name__, params, candidate)


def _are_counts(values: Sequence[float], default: object) -> bool:
    """To scikit-learn, `max_features=1` is one feature and `max_features=1.0` is all of them."""
    is_share = isinstance(default, float) and max(values) <= 1
    return not is_share and all(float(value).is_integer() for value in values)
