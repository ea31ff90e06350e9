"""Denoising of one table, with its columns as the user codes them."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from jaxnoise.core.checks import check
from jaxnoise.core.compiling import compiled
from jaxnoise.noise.attributes import Additive, Categorical
from jaxnoise.noise.base import Noise
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import NoiseLike, get
from jaxnoise.noise.denoise import CleanMoments, check_gains, check_undoable
from jaxnoise.noise.labels import LabelNoise
from jaxnoise.noise.law import FeatureErrors

_PROBIT_SLOPE = 16 * 3**0.5 / (15 * np.pi)  # at which the normal distribution is nearest a sigmoid

Levels = Mapping[int, list[Hashable]]  # of each categorical column, by its position


def _names(X: Any) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [])] or [
        f"x{j + 1}" for j in range(np.shape(X)[1])
    ]


def levels_of(X: Any, noise: NoiseLike) -> Levels:
    """Of the columns that hold text, and of the numbered ones that categorical noise names."""
    frame, names = pd.DataFrame(X).infer_objects(), _names(X)
    parts = [part for part in get(noise).parts if isinstance(part, Categorical)]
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
    for j, (name, (_, column)) in enumerate(zip(_names(X), pd.DataFrame(X).items(), strict=True)):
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

    names: tuple[str, ...]
    groups: tuple[int, ...]  # as in `Columns`
    # A column of two values becomes ±1 by (x - centre) / spread. Any other stays as it is.
    centre: np.ndarray
    spread: np.ndarray
    moments: tuple[Any, ...] = ()

    @staticmethod
    def of(
        X: np.ndarray, weights: np.ndarray, columns: list[str], levels: Levels, noise: NoiseLike
    ) -> "Denoiser":
        """X has been `one_hot_coded`, and `columns` are the names that it then had."""
        low, high = X[weights > 0].min(0), X[weights > 0].max(0)
        binary = ((low == X) | (high == X))[weights > 0].all(0) & (low < high)
        counts = [len(levels.get(j, ())) for j in range(X.shape[1])]
        source = np.arange(len(counts)).repeat([count if count > 2 else 1 for count in counts])
        stated = [part.groups for part in get(noise).parts if isinstance(part, Categorical)]
        denoiser = Denoiser(
            names=tuple(columns),
            groups=next(filter(None, stated), tuple(np.where(binary, source[: len(low)], -1))),
            centre=np.where(binary, (low + high) / 2, 0),
            spread=np.where(binary, (high - low) / 2, 1),
        )
        with jax.enable_x64(True):
            signs, pairs = denoiser._signed(X), denoiser._columns.one_hot_pairs
            moments = _moments(signs, weights, denoiser._errors(noise), pairs)
            return denoiser._replace(moments=tuple(jax.device_get(moments)))

    def denoised(self, X: np.ndarray, noise: NoiseLike) -> np.ndarray:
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
            doubt = _doubt(moments, coef * self.spread, self._errors(noise), pairs)
        return _PROBIT_SLOPE**2 * float(doubt)

    def _signed(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.spread

    @property
    def _columns(self) -> Columns:
        groups = tuple(map(int, self.groups))
        return Columns(self.names, tuple(group >= 0 for group in groups), groups)

    def _errors(self, given: NoiseLike) -> FeatureErrors:
        noise, errors = get(given), FeatureErrors()
        check_undoable("Denoising", noise)
        if not noise.has_rate:
            raise ValueError(f"Give {noise.name} its rate, as in asy-in:p=0.2 or additive:sd=0.5.")
        for part in noise.parts:
            if not isinstance(part, LabelNoise):
                errors = errors.then(self._errors_of(part.bind(self._columns)))
        check_gains("Denoising", errors, self.names)
        return errors

    def _errors_of(self, part: Noise) -> FeatureErrors:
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
def _doubt(moments: CleanMoments, coef: Array, errors: FeatureErrors, one_hot: Array) -> Array:
    return moments.doubt(coef, errors, one_hot)
