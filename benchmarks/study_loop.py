"""A tuned study as a researcher would write it: warm starts, exact gradients and every core.

It has the splits, draws, inner folds, objectives and tuning criteria of `jn.sweep(tune=True)`.
Every model uses SciPy's L-BFGS, since on tables this small scikit-learn's `LogisticRegression` and
`LinearSVC` take at least twice as long. `python -m benchmarks.study_loop` prints each model's time
and accuracy.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.peers import GRID, as_dataset, parallel, standardised
from jaxnoise.engine import splits

DATA = ("pima", "wdbc", "ionosphere", "vertebral")
# The proportions in which the labels +1 and -1 flip.
NOISES = {"uniform": (1.0, 1.0), "class-conditional:pos=0.4,neg=0.1": (0.4, 0.1)}
RATES = (0, 0.1, 0.2, 0.3)
REPEATS = 5
FOLDS = 5
TUNING_FTOL, FINAL_FTOL = 1e-5, 1e-7  # choosing α needs only rough fits


class Rows(NamedTuple):
    signed: np.ndarray  # each row, with a 1 for the intercept, times its label
    flip_out: np.ndarray  # the rate at which that label flips to the other
    flip_in: np.ndarray  # the rate at which the other flips to it

    def at(self, index: np.ndarray) -> "Rows":
        return Rows(*(column[index] for column in self))


# From the margins to the summed loss and each row's slope.
Loss = Callable[[np.ndarray, Rows], tuple[float, np.ndarray]]


def logistic(margins: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    right = expit(margins)
    return -np.log(right + 1e-300).sum(), right - 1


def hinge(margins: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    short = margins < 1
    return (1 - margins) @ short, -1.0 * short


def sigmoid(margins: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    wrong = expit(-margins)
    return wrong.sum(), wrong * (wrong - 1)


def forward_logistic(margins: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    right = expit(margins)
    kept = (1 - rows.flip_out - rows.flip_in) * right
    observed = rows.flip_in + kept + 1e-300
    return -np.log(observed).sum(), kept * (right - 1) / observed


def accuracy(right: np.ndarray, rows: Rows) -> np.ndarray:
    return right.mean(-1)


def corrected_accuracy(right: np.ndarray, rows: Rows) -> np.ndarray:
    """Natarajan's estimate of the accuracy on the true labels."""
    undone = rows.flip_out / (1 - rows.flip_out - rows.flip_in)
    return np.where(right, 1 + undone, -undone).mean(-1)


class Model(NamedTuple):
    loss: Loss
    criterion: Callable[[np.ndarray, Rows], np.ndarray] = accuracy
    keeps_intercept: bool = True  # from one α to the next


MODELS = {
    "logistic": Model(logistic),
    "hinge": Model(hinge),
    # Under a strong penalty its intercept runs off to where the loss is flat, and would stay there.
    "sigmoid": Model(sigmoid, keeps_intercept=False),
    "forward-logistic": Model(forward_logistic, corrected_accuracy),
}


def path(model: Model, rows: Rows, alphas: np.ndarray, ftol: float) -> np.ndarray:
    """The fit at each α, started from the one before. The intercept is last, and unpenalised."""

    def objective(w: np.ndarray, penalty: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = model.loss(rows.signed @ w, rows)
        pull = penalty * w
        return value + pull @ w / 2, slopes @ rows.signed + pull

    w, fits = np.zeros(rows.signed.shape[1]), []
    penalised = np.append(np.ones(len(w) - 1), 0)
    for alpha in alphas:
        start = w if model.keeps_intercept else w * penalised
        w = minimize(
            objective, start, (alpha * penalised,), "L-BFGS-B", jac=True, options={"ftol": ftol}
        ).x
        fits.append(w)
    return np.array(fits)


def cell(
    X: np.ndarray,
    y: np.ndarray,
    binary: np.ndarray,
    proportions: tuple[float, float],
    rate: float,
    repeat: int,
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """The noisy training rows, the inner fold of each, and the signed test rows."""
    rng, test_rows = splits.stream(0, "split", repeat), int(np.ceil(len(y) / 5))
    train, test = splits.split(rng, y, test_rows, stratify=False)
    train = np.sort(train)  # the order in which jaxnoise deals the inner folds
    table = np.column_stack([standardised(X, binary, train), np.ones(len(y))])
    pos, neg = np.multiply(proportions, rate / np.where(y[train] > 0, *proportions).mean())
    draws = splits.stream(0, "noise", repeat).random(len(y), np.float32)
    noisy = np.where(draws < np.where(y > 0, pos, neg), -y, y)[train]
    folds = splits.stratified_folds(splits.stream(0, "inner folds", repeat), noisy, FOLDS)
    rates = np.where(noisy > 0, pos, neg), np.where(noisy > 0, neg, pos)
    return Rows(noisy[:, None] * table[train], *rates), folds, y[test, None] * table[test]


def tuned_accuracy(model: Model, rows: Rows, folds: np.ndarray, test: np.ndarray) -> float:
    scores = np.zeros(len(GRID))
    for fold in range(FOLDS):
        fits, held = path(model, rows.at(folds != fold), GRID, TUNING_FTOL), rows.at(folds == fold)
        scores += model.criterion(fits @ held.signed.T > 0, held)
    best = scores.round(12).argmax()  # a tie goes to the strongest penalty, which is first
    (w,) = path(model, rows, GRID[best, None], FINAL_FTOL)
    return (test @ w > 0).mean()


def mean_accuracies(
    models: Sequence[str] = tuple(MODELS), data: Sequence[str] = DATA, repeats: int = REPEATS
) -> dict[str, float]:
    """Each model's, over the data sets, noises, rates and repeats."""
    settings = itertools.product(map(as_dataset, data), NOISES.values(), RATES, range(repeats))
    cells = (
        cell(table.X, table.y, table.binary, noise, rate, repeat)
        for table, noise, rate, repeat in settings
    )
    found = parallel(tuned_accuracy, ((MODELS[name], *one) for one in cells for name in models))
    return dict(zip(models, found.reshape(-1, len(models)).mean(0).tolist(), strict=True))


def main() -> None:
    print("| model | seconds | mean accuracy |\n" + "|---" * 3 + "|")
    for name in MODELS:
        start = time.perf_counter()
        mean = mean_accuracies([name])[name]
        print(f"| {name} | {time.perf_counter() - start:.1f} | {mean:.4f} |", flush=True)


if __name__ == "__main__":
    main()
