"""Accounts of how labels went wrong, each a likelihood that is scored on held-out rows."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise import models
from jaxnoise.batches.cross_validation import Folds
from jaxnoise.batches.layout import running_on
from jaxnoise.data import Dataset
from jaxnoise.data.cells import plain
from jaxnoise.learners.base import Fitting
from jaxnoise.learners.folds import FoldShape, fit_folds
from jaxnoise.learners.linear import LinearCandidate
from jaxnoise.linear.on_host import pointwise
from jaxnoise.linear.solvers import MAX_STEPS
from jaxnoise.linear.status import Status
from jaxnoise.models.classes import for_classes

# Each account, and the model that is its likelihood. Symmetric logistic boundary noise is absent,
# because its likelihood is that of "none".
ACCOUNTS = {
    "none": "logistic",
    "class-conditional": "flip-logistic",
    "boundary-probit": "probit",
    "boundary-gaussian": "gaussian",
    "boundary-laplace": "laplace",
    "asym-boundary-logistic": "asym-logistic",
    "asym-boundary-probit": "asym-probit",
    "asym-boundary-gaussian": "asym-gaussian",
    "asym-boundary-laplace": "asym-laplace",
}
ALPHAS = tuple(2.0**k for k in range(-6, 15))
FIRST_ALPHA = 4.0
MAX_BINS = 12
# A gap counts if it passes both: near-equal likelihoods have misleadingly small standard errors.
STANDARD_ERRORS, LEAST_TOTAL_GAP = 2.0, 4.0


class Account(NamedTuple):
    """One account's out-of-fold results. Arrays have shape (repeats, rows)."""

    scores: np.ndarray  # with K classes, log-probabilities: (repeats, K, rows)
    log_likelihood: np.ndarray  # of the observed label
    alpha: float
    params: dict[str, Any]  # fitted to all the rows
    failed: int  # fits that did not converge


def cross_validate(name: str, data: Dataset, assigned: np.ndarray) -> Account:
    """Fit the named model without each fold of `assigned`, (repeats, rows), and score it there.

    α is doubled or halved for as long as the first repeat's held-out likelihood improves. No label
    plays a part in standardising, so all the rows do.
    """
    y, classes, count = data.y, data.class_count, int(assigned.max()) + 1
    model = for_classes(models.get(name), classes)
    largest = max(np.bincount(folds).max() for folds in assigned)
    shape = FoldShape.of(data.X.shape, int(largest), count, "float64", classes=classes)

    def fit(held: np.ndarray, alpha: float) -> tuple[np.ndarray, list[dict[str, Any]], int]:
        """For each mask of held-out rows: their scores, and what was learned. Then the failures."""
        fitting = Fitting((alpha,), (1.0,), True, False, MAX_STEPS, None, "float64", 0)
        folds = Folds(~held, held, np.ones_like(held), np.zeros(len(held), bool))
        with running_on(device := jax.local_devices()[0], "float64"):
            found = fit_folds(
                LinearCandidate(name, model, fitting), data, folds, shape, ("scores",), device
            )
        columns = {"lam": "lam"} if model.has_prior else {}
        columns |= {key.removeprefix("param_"): key for key in found if key.startswith("param_")}
        columns |= {key: key for key in found.keys() & {"transition"}}
        params = [
            {k: found[c][fold, 0].astype(float) for k, c in columns.items()}
            for fold in range(len(held))
        ]
        return found["scores"][:, 0], params, int((found["status"] != Status.CONVERGED).sum())

    def held_out(folds: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray, int]:
        masks = folds == np.arange(count)[:, None]
        each, params, failed = fit(masks, alpha)
        scores, logs = np.empty((*each.shape[1:-1], len(y))), np.empty(len(y))
        for held, padded, learned in zip(masks, each, params, strict=True):
            scores[..., held] = padded[..., : held.sum()]
            logs[held] = -pointwise(model, "loss", learned, scores[..., held], y[held])
        return scores, logs, failed

    alpha, first = FIRST_ALPHA, held_out(assigned[0], FIRST_ALPHA)
    for factor in (2.0, 0.5):
        while alpha * factor in ALPHAS:
            trial = held_out(assigned[0], alpha * factor)
            if not trial[1].sum() > first[1].sum():
                break
            alpha, first = alpha * factor, trial
        if alpha != FIRST_ALPHA:
            break
    scores, logs, failed = zip(
        first, *(held_out(folds, alpha) for folds in assigned[1:]), strict=True
    )
    _, (params,), unsettled = fit(np.zeros((1, len(y)), bool), alpha)
    return Account(np.array(scores), np.array(logs), alpha, params, sum(failed) + unsettled)


def ranked(accounts: dict[str, Account], groups: np.ndarray) -> list[dict[str, Any]]:
    """A record for each account, best first. Differences from the best are paired by row.

    Their standard error takes the groups, not the rows, as independent.
    """
    by_row = {name: account.log_likelihood.mean(0) for name, account in accounts.items()}
    order = sorted(by_row, key=lambda name: -np.nan_to_num(by_row[name].mean(), nan=-np.inf))
    records = []
    for name in order:
        account, gap = accounts[name], by_row[name] - by_row[order[0]]
        totals = np.bincount(groups, gap - gap.mean())
        error = float(totals.std(ddof=1)) * math.sqrt(len(totals)) / len(gap)
        least = max(STANDARD_ERRORS * error, LEAST_TOTAL_GAP / len(gap))
        records.append(
            {
                "account": name,
                "model": ACCOUNTS[name],
                "log_likelihood": float(by_row[name].mean()),
                "difference": float(gap.mean()),
                "standard_error": error,
                "told_apart": bool(-gap.mean() > least),
                **{key: plain(account.params.get(key)) for key in ("pos", "neg", "lam")},
                "alpha": account.alpha,
                "failed": int(account.failed),
            }
        )
    return records


def disagreement(accounts: dict[str, Account], best: str, y: np.ndarray) -> list[dict[str, Any]]:
    """In bins of the best account's score: how many labels oppose its sign, and how many should.

    Distance is the mean out-of-fold score, in standard deviations. No bin crosses the boundary.
    """
    scores = accounts[best].scores.mean(0)
    distance = scores / (scores.std() or 1)
    opposed = (scores >= 0) != (y > 0)
    expected = {}
    for name, account in accounts.items():
        own_label = np.exp(account.log_likelihood).mean(0)
        expected[name] = np.where(opposed, own_label, 1 - own_label)
    order, size = np.argsort(scores), max(20, len(y) / MAX_BINS)
    sides = [side for side in np.split(order, [(scores < 0).sum()]) if len(side)]
    return [
        {
            "distance": float(distance[rows].mean()),
            "rows": len(rows),
            "observed": float(opposed[rows].mean()),
            "expected": {name: float(chance[rows].mean()) for name, chance in expected.items()},
        }
        for side in sides
        for rows in np.array_split(side, max(1, round(len(side) / size)))
    ]
