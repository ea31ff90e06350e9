"""From a study's `models=` to its candidates."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jaxnoise import _grids, models
from jaxnoise._names import distinct
from jaxnoise._tracing import like_default
from jaxnoise.learners.base import Candidate, Fitting
from jaxnoise.learners.linear import LinearCandidate
from jaxnoise.learners.sklearn import SklearnLearner
from jaxnoise.learners.varied import Varied


class _Entry(NamedTuple):
    """One of `models`, before its options are fixed."""

    name: str
    options: Collection[str]
    candidate: Callable[[str, dict[str, float]], Candidate]  # of its name and options' values


def as_candidates(given: Any, fitting: Fitting, grid: _grids.Grid | None = None) -> list[Candidate]:
    """From a model, a list of models, or a mapping from names to models."""
    if isinstance(given, Mapping):
        named = [(str(name), model) for name, model in given.items()]
    else:
        is_one = isinstance(given, str) or hasattr(given, "loss") or not isinstance(given, Sequence)
        named = [("", model) for model in ([given] if is_one else given)]
    if not named:
        raise ValueError("Give at least one model.")
    entries, grid = [_entry(model, fitting) for _, model in named], grid or {}
    _grids.check_keys("model", grid, (entry.options for entry in entries))
    candidates: list[Candidate] = []
    for (name, _), entry in zip(named, entries, strict=True):
        points, taken = _grids.points(grid, entry.options), [one.name for one in candidates]
        name = distinct(_grids.without(name or entry.name, points[0]), taken)
        variants = tuple(entry.candidate(name, values) for values in points)
        candidates.append(Varied(variants, points) if points[0] else variants[0])
    return candidates


def _entry(model: Any, fitting: Fitting) -> _Entry:
    if isinstance(model, type):
        raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
    return (_classifier if hasattr(model, "get_params") else _linear)(model, fitting)


def _linear(model: Any, fitting: Fitting) -> _Entry:
    loss = models.get(model)

    def candidate(name: str, values: dict[str, float]) -> Candidate:
        return LinearCandidate(name, loss.with_options(**values).traced(), fitting)

    name = model.strip().lower() if isinstance(model, str) else loss.name
    return _Entry(name, loss.options, candidate)


def _classifier(model: Any, fitting: Fitting) -> _Entry:
    from sklearn.base import clone

    params = model.get_params()

    def candidate(name: str, values: dict[str, float]) -> Candidate:
        # A parameter that is None by default, such as a depth, counts something.
        values = {
            key: like_default(value, 0 if params[key] is None else params[key])
            for key, value in values.items()
        }
        return SklearnLearner(name, clone(model).set_params(**values) if values else model, fitting)

    return _Entry(type(model).__name__, params, candidate)
