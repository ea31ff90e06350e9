"""Denoising of one table, with its columns as the user codes them."""

import functools
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from jaxnoise.core.checks import check
from jaxnoise.core.compiling import compiled
from jaxnoise.core.pytree import replace
from jaxnoise.engine.scaling import two_valued
from jaxnoise.noise.attributes import Additive, Categorical
from jaxnoise.noise.base import Noise
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import Combined, NoiseLike, get
from jaxnoise.noise.denoise import CleanMoments, check_gains, check_undoable
from jaxnoise.noise.distribution import FeatureErrors

_PROBIT_SLOPE = 16 * 3**0.5 / (15 * np.pi)  # at which the normal distribution is nearest a sigmoid

Levels = Mapping[int, list[Hashable]]  # of each categorical column, by its position


def column_names(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])] or [
        f"x{j + 1}" for j in range(np.shape(X)[1])
    ]


def _categorical_parts(noise: NoiseLike | None) -> list[Categorical]:
    parts = () if noise is None else get(noise).parts
    return [part for part in parts if isinstance(part, Categorical)]


def levels_of(X: Any, *noises: NoiseLike | None) -> Levels:
    """Of the columns that hold text, and of the numbered ones that categorical noise names."""
    frame, names = pd.DataFrame(X).infer_objects(), column_names(X)
    parts = [part for noise in noises for part in _categorical_parts(noise)]
    named = {column for part in parts for column in part.features or ()}
    levels = {}
    for j, (_, column) in enumerate(frame.items()):
        is_named = bool({j, names[j]} & named) and column.nunique() > 2
        if is_named or not pd.api.types.is_numeric_dtype(column):
            levels[j] = column.astype("category").cat.categories.tolist()
    return levels


def one_hot_coded(X: Any, levels: Levels) -> pd.DataFrame:
    """Two levels become one 0/1 column, and more become one each, named as in `colour=red`."""
    coded = {}
    for j, (name, (_, column)) in enumerate(
        zip(column_names(X), pd.DataFrame(X).items(), strict=True)
    ):
        if j not in levels:
            coded[name] = column.to_numpy()
            continue
        codes = pd.Index(levels[j]).get_indexer(column)
        if (codes < 0).any():
            raise ValueError(
                f"The column {name!r} holds {column.tolist()[codes.argmin()]!r}, "
                f"but its levels are {levels[j]}."
            )
        if len(levels[j]) <= 2:
            coded[name] = codes
        else:
            coded |= {f"{name}={level}": codes == k for k, level in enumerate(levels[j])}
    return pd.DataFrame(coded)


class Denoiser(NamedTuple):
    """What noisy training rows say of the clean ones. Every field is plain data."""

    sources: tuple[str, ...]  # the names of the user's columns
    names: tuple[str, ...]  # those of the features, after one-hot coding
    groups: tuple[int, ...]  # as in `Columns`
    # A column of two values becomes ±1 by (x - centre) / spread. Any other stays as it is.
    centre: np.ndarray
    spread: np.ndarray
    moments: tuple[Any, ...] = ()

    @staticmethod
    def of(
        X: np.ndarray,
        weights: np.ndarray,
        sources: list[str],
        names: list[str],
        levels: Levels,
        noise: NoiseLike | None,
    ) -> "Denoiser":
        """X has been `one_hot_coded`, from the columns `sources` to the features `names`."""
        binary, centre, spread = two_valued(X[weights > 0])
        counts = [len(levels.get(j, ())) for j in range(len(sources))]
        source = np.arange(len(counts)).repeat([count if count > 2 else 1 for count in counts])
        stated = [part.groups for part in _categorical_parts(noise)]
        denoiser = Denoiser(
            sources=tuple(sources),
            names=tuple(names),
            groups=next(filter(None, stated), tuple(np.where(binary, source, -1))),
            centre=centre,
            spread=spread,
        )
        with jax.enable_x64(True):
            signs, pairs = denoiser._signed(X), denoiser._columns.one_hot_pairs
            moments = _moments(signs, weights, denoiser._errors(noise), pairs)
            return denoiser._replace(moments=tuple(jax.device_get(moments)))

    def denoised(self, X: np.ndarray, noise: NoiseLike | None) -> np.ndarray:
        """The expected clean values of rows that have this noise, in their own coding."""
        with jax.enable_x64(True):
            moments, pairs = CleanMoments(*self.moments), self._columns.one_hot_pairs
            signs = np.asarray(_denoised(moments, self._signed(X), self._errors(noise), pairs))
        return signs * self.spread + self.centre

    def flattening(self, coef: np.ndarray, noise: NoiseLike) -> float:
        """v such that a logistic model's log-odds s become about s/√(1 + v) on denoised rows.

        The clean score is still uncertain, and averaging a sigmoid over it flattens the sigmoid.
        """
        with jax.enable_x64(True):
            moments, pairs = CleanMoments(*self.moments), self._columns.one_hot_pairs
            score_variance = _score_variance(
                moments, coef * self.spread, self._errors(noise), pairs
            )
        return _PROBIT_SLOPE**2 * float(score_variance)

    def _signed(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.spread

    @property
    def _columns(self) -> Columns:
        groups = tuple(map(int, self.groups))
        return Columns(self.names, tuple(group >= 0 for group in groups), groups, in_study=True)

    def _errors(self, given: NoiseLike | None) -> FeatureErrors:
        if given is None:
            return FeatureErrors()
        noise = get(given)
        check_undoable("Denoising", noise, of_labels=False)
        if not noise.has_rate:
            raise ValueError(f"Give {noise.name} its rate, as in asy-in:p=0.2 or additive:sd=0.5.")
        bound = functools.reduce(Combined, map(self._by_name, noise.parts)).bind(self._columns)
        errors = functools.reduce(FeatureErrors.then, map(self._errors_of, bound.parts))
        check_gains("Denoising", errors, self.names)
        return errors

    def _by_name(self, part: Any) -> Noise:
        """A position counts the user's columns, and one-hot coding has moved those."""
        known = dict(enumerate(self.sources))
        return replace(
            part, features=part.features and tuple(known.get(f, f) for f in part.features)
        )

    def _errors_of(self, part: Any) -> FeatureErrors:
        coded = (part.shares > 0) & ~np.isin(self.names, self.sources)
        if coded.any() and not isinstance(part, Categorical):
            raise ValueError(
                f"{part.name} noise does not suit {self._columns.listed(coded)}, which are the "
                "levels of one column. Give that column categorical noise."
            )
        check(part.requirements())
        errors = part.feature_errors(len(self.names))
        return errors.times(1 / self.spread) if isinstance(part, Additive) else errors


@compiled
def _moments(X: Array, weights: Array, errors: FeatureErrors, one_hot: Array) -> CleanMoments:
    return CleanMoments.of(X, weights, errors, one_hot)


@compiled
def _denoised(moments: CleanMoments, X: Array, errors: FeatureErrors, one_hot: Array) -> Array:
    return moments.denoised(X, errors, one_hot)


@compiled
def _score_variance(
    moments: CleanMoments, coef: Array, errors: FeatureErrors, one_hot: Array
) -> Array:
    return moments.score_variance(coef, errors, one_hot)
