"""From a study's `models=` to its candidates."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxnoise import _grids, models
from jaxnoise._names import distinct
from jaxnoise._tracing import like_default
from jaxnoise.learners.base import Candidate, Fitting, Rosters
from jaxnoise.learners.linear import LinearCandidate
from jaxnoise.learners.sklearn import SklearnLearner
from jaxnoise.learners.varied import Varied
from jaxnoise.models.classes import for_classes


class _Entry(NamedTuple):
    """One of `models`, before its options are fixed."""

    name: str
    options: Collection[str]
    # Of its name, its options' values and the number of classes.
    candidate: Callable[[str, dict[str, float], int | None], Candidate]


def as_candidates(given: Any, fitting: Fitting, grid: _grids.Grid | None = None) -> list[Candidate]:
    """Those for two classes. Their names and grids are the same for any number."""
    return list(as_rosters(given, fitting, grid)([None])[None])


def as_rosters(
    given: Any, fitting: Fitting, grid: _grids.Grid | None = None
) -> Callable[[Iterable[int | None]], Rosters]:
    """From a model, a list of models, or a mapping from names to models.

    Their names are checked at once. The function takes the class counts, once the data is read.
    """
    if isinstance(given, Mapping):
        named = [(str(name), model) for name, model in given.items()]
    else:
        is_one = isinstance(given, str) or hasattr(given, "loss") or not isinstance(given, Sequence)
        named = [("", model) for model in ([given] if is_one else given)]
    if not named:
        raise ValueError("Give at least one model.")
    entries, grid = [_entry(model, fitting) for _, model in named], grid or {}
    _grids.check_keys("model", grid, (entry.options for entry in entries))
    names = [name for name, _ in named]
    return lambda counts: {k: _candidates(names, entries, grid, k) for k in dict.fromkeys(counts)}


def _candidates(
    names: Sequence[str], entries: Sequence[_Entry], grid: _grids.Grid, classes: int | None
) -> list[Candidate]:
    candidates: list[Candidate] = []
    for name, entry in zip(names, entries, strict=True):
        points, taken = _grids.points(grid, entry.options), [one.name for one in candidates]
        name = distinct(_grids.without(name or entry.name, points[0]), taken)
        variants = tuple(entry.candidate(name, values, classes) for values in points)
        candidates.append(Varied(variants, points) if points[0] else variants[0])
    return candidates


def _entry(model: Any, fitting: Fitting) -> _Entry:
    if isinstance(model, type):
        raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
    return (_classifier if hasattr(model, "get_params") else _linear)(model, fitting)


def _linear(model: Any, fitting: Fitting) -> _Entry:
    loss = models.get(model)

    def candidate(name: str, values: dict[str, float], classes: int | None) -> Candidate:
        return LinearCandidate(
            name, for_classes(loss.with_options(**values), classes).traced(), fitting
        )

    name = model.strip().lower() if isinstance(model, str) else loss.name
    return _Entry(name, loss.options, candidate)


def _classifier(model: Any, fitting: Fitting) -> _Entry:
    from sklearn.base import clone

    params = model.get_params()

    def candidate(name: str, values: dict[str, float], classes: int | None) -> Candidate:
        # A parameter that is None by default, such as a depth, counts something.
        values = {
            key: like_default(value, 0 if params[key] is None else params[key])
            for key, value in values.items()
        }
        configured = clone(model).set_params(**values) if values else model
        return SklearnLearner(name, configured, fitting, classes)

    return _Entry(type(model).__name__, params, candidate)
