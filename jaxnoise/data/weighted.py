"""Data sets that stand for a finite distribution."""

import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from jaxnoise.data.cells import count
from jaxnoise.data.dataset import Dataset

TYPICAL_ROWS = 1000  # in X, and so the default training size


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Weighted(Dataset):
    """Rows that count by their weights. As a test set, it gives the distribution's exact scores."""

    weights: np.ndarray

    def fingerprint(self) -> str:
        both = super().fingerprint().encode() + self.weights.astype("<f8").tobytes()
        return hashlib.sha256(both).hexdigest()

    def rows_at(self, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows at these places, from 0 to 1, in the cumulative weight."""
        cumulative = self.weights.cumsum()
        index = cumulative[:-1].searchsorted(quantiles * cumulative[-1], "right")
        return self.X[index], self.y[index]

    def drawn(self) -> "Drawn":
        X, y = self.rows_at((np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS)
        fields = {name: value for name, value in vars(self).items() if name != "weights"}
        fields.update(X=X, y=y, rows=np.arange(len(y)), draw=partial(_draw, self))
        return Drawn(**fields, support=self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Drawn(Dataset):
    """Synthetic data whose rows are drawn from `support`. X holds them in their proportions."""

    support: Weighted

    def fingerprint(self) -> str:
        return self.support.fingerprint()

    def describe(self) -> str:
        points = self.support
        summary = (
            f"{self.name}: a population of {count(len(points.y), 'point')}, "
            f"{count(len(self.features), 'feature')}; "
            f"the label +1 has probability {points.weights[points.y > 0].sum():.6g}"
        )
        return "\n  ".join([summary, *self.notes])


def _draw(support: Weighted, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    return support.rows_at(rng.random(n))
