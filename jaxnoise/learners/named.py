"""From a study's `models=` to its candidates."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxnoise import models
from jaxnoise._names import distinct
from jaxnoise.learners.base import Candidate, Fitting
from jaxnoise.learners.linear import LinearCandidate
from jaxnoise.learners.sklearn import SklearnLearner


def as_candidates(given: Any, fitting: Fitting) -> list[Candidate]:
    """From a model, a list of models, or a mapping from names to models."""
    if isinstance(given, Mapping):
        named = [(str(name), model) for name, model in given.items()]
    else:
        is_one = isinstance(given, str) or hasattr(given, "loss") or not isinstance(given, Sequence)
        named = [("", model) for model in ([given] if is_one else given)]
    if not named:
        raise ValueError("Give at least one model.")
    candidates: list[Candidate] = []
    for name, model in named:
        taken = [candidate.name for candidate in candidates]
        if isinstance(model, type):
            raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
        if hasattr(model, "get_params"):
            name = distinct(name or type(model).__name__, taken)
            candidates.append(SklearnLearner(name, model, fitting))
        else:
            loss = models.get(model)
            name = name or (model.strip().lower() if isinstance(model, str) else loss.name)
            candidates.append(LinearCandidate(distinct(name, taken), loss.traced(), fitting))
    return candidates
