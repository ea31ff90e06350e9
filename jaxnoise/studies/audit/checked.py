"""Rows that someone checks: drawing them, and what their true labels say of the whole table.

The sample takes no account of doubt, and its sheet shows no suggestion, which would sway the person
who checks it.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from jaxnoise.core.shares import wilson
from jaxnoise.data import Dataset
from jaxnoise.engine import splits
from jaxnoise.engine.checking import looks_random, noisy_fit, one_hot_truth, true_probabilities
from jaxnoise.studies.audit.doubt import Support

NO_INTERVAL = {"estimate": None, "low": None, "high": None}
LEAST_PROBABILITY = 1e-4  # of another model, whose logarithms stand in for features


def draw_sample(data: Dataset, size: int, seed: int) -> np.ndarray:
    """Positions in a random order, so that a sheet filled in part way is a random sample too."""
    if size > len(data.y):
        raise ValueError(f"`sample` is {size:,}, but {data.name} has only {len(data.y):,} rows.")
    return splits.stream(seed, "rows to check").permutation(len(data.y))[:size]


def margin(size: int, rows: int, share: float = 0.5) -> float:
    """Half the width of the interval that a sample gives, if this share of its labels is wrong."""
    low, high = wilson(share * size, size, rows)
    return (high - low) / 2


def sample_record(size: int, rows: int) -> dict[str, float]:
    return {"rows": size, "margin": margin(size, rows)}


class Checks(NamedTuple):
    """Classes are 0..K-1, and the arrays have all the rows."""

    is_checked: np.ndarray
    truth: np.ndarray  # the given label where a row is not checked
    # (rows, classes), of the true class, as a random sample teaches it. Other rows teach nothing.
    probabilities: np.ndarray | None

    @classmethod
    def of(cls, data: Dataset, support: Support, seed: int) -> Self:
        if support.supplied_probabilities is not None:  # no feature was read
            data = _with_features_from(support.supplied_probabilities, data)
        fit, truth = noisy_fit(data, seed), one_hot_truth(data)
        probabilities = None
        if looks_random(fit, truth, data.checked):
            if support.is_nonlinear:  # relabelling is linear in the features
                fit = noisy_fit(_with_features_from(support.by_class, data), seed)
            probabilities = true_probabilities(fit, truth, data.checked).T
        return cls(is_checked=data.checked, truth=truth.argmax(0), probabilities=probabilities)

    @property
    def is_random(self) -> bool:
        return self.probabilities is not None

    def wrong(self, y: np.ndarray) -> int:
        return int((self.truth != y).sum())

    def support(self, unaided: np.ndarray) -> np.ndarray:
        """Each row's support for each class, given the support that the labels alone lend it."""
        learnt = unaided if self.probabilities is None else self.probabilities
        return np.where(self.is_checked[:, None], np.eye(unaided.shape[1])[self.truth], learnt)


def _with_features_from(probabilities: np.ndarray, data: Dataset) -> Dataset:
    logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
    return replace(data, X=logs, binary=np.zeros(logs.shape[1], bool))


def claims(
    checks: Checks, y: np.ndarray, predicted: np.ndarray, names: list[str], flips_left: int
) -> dict[str, object]:
    """Their share of an audit's `attrs`.

    `predicted` must not depend on the true labels. `flips_left` is a lower limit for the wrong
    labels that remain once the checked ones are replaced.
    """
    rows, size, found = len(y), int(checks.is_checked.sum()), checks.wrong(y)
    record = {"checked": {"rows": size, "wrong": found, "is_random": checks.is_random}}
    if not checks.is_random:
        low = found + flips_left
        wrong = {"estimate": None, "low": low, "high": None}
        return record | {"answer": "noise" if low else "cannot tell", "wrong": wrong}

    truth, classes = checks.truth[checks.is_checked], len(names)
    joint = np.zeros((classes, classes), int)
    np.add.at(joint, (truth, y[checks.is_checked]), 1)
    flips = []
    for (true, label), seen in sorted(np.ndenumerate(joint), key=lambda pair: -pair[1]):
        if seen and true != label:
            counted = count_in_table(int(seen), size, rows)
            pair = {"label": names[label], "suggested": names[true]}
            flips.append({**pair, "rows": counted.pop("estimate"), **counted})
    joint += np.diag(joint.sum(1) == 0)  # a class that was not seen shows no flips
    right = int((predicted[checks.is_checked] == truth).sum())
    # The accuracy is that on new rows too, so its population has no end.
    low_share, high_share = wilson(right, size)
    return record | {
        "answer": "noise" if found else "no sign",
        "wrong": count_in_table(found, size, rows),
        "transition": (joint / joint.sum(1, keepdims=True)).tolist(),
        "flips": flips,
        "accuracy": {"estimate": right / size, "low": low_share, "high": high_share},
    }


def count_in_table(seen: int, size: int, rows: int) -> dict[str, int]:
    """How many of all the rows are like `seen` of a random sample, with a 95% interval."""
    low, high = wilson(seen, size, rows)
    return {
        "estimate": round(seen * rows / size),
        "low": max(seen, math.floor(low * rows)),
        "high": min(rows - size + seen, math.ceil(high * rows)),
    }
