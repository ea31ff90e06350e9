"""Models of how labels went wrong, each a likelihood that is scored on held-out rows.

Each has a straight boundary. Those of boundary noise read any overlap between the classes as noise,
so the best one describes the labels best, and does not prove that any was flipped.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypedDict

import numpy as np

from jaxnoise import models
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import canonical, two_classes_only, unknown
from jaxnoise.engine.curved import standard_error
from jaxnoise.engine.true_class import log_softmax
from jaxnoise.linear.status import Status
from jaxnoise.models.correction import transition_in
from jaxnoise.runs.threads import core_count
from jaxnoise.spec.kinds import as_tuple
from jaxnoise.studies.audit.fits import Fits, Fitter

# Each noise model, and the loss that is its likelihood. Symmetric logistic boundary noise is
# absent, because its likelihood is that of "none".
NOISE_MODELS = {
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
ALWAYS_FITTED = ("none", "class-conditional")
ALPHAS = tuple(2.0**k for k in range(-6, 15))
FIRST_ALPHA = 4.0
MAX_BINS = 12
# A gap counts if it passes both: near-equal likelihoods have misleadingly small standard errors.
# The rule ignores the overlap between training folds, and the choice among noise models.
STANDARD_ERRORS, LEAST_TOTAL_GAP = 2.0, 4.0


class NoiseModelRecord(TypedDict):
    """A noise model beside the best one: a row of accounts.csv."""

    account: str  # the noise model's name
    model: str
    log_likelihood: float
    difference: float
    standard_error: float
    told_apart: bool
    pos: float | None
    neg: float | None
    lam: float | None
    alpha: float
    failed: int


class CrossValidated(NamedTuple):
    """One noise model's out-of-fold results, and the parameters of its fit to all the rows."""

    logits: np.ndarray  # (repeats, classes, rows)
    log_likelihood: np.ndarray  # (repeats, rows), of the observed label
    alpha: float
    params: dict[str, Any]  # what it learns: λ, or the flip rates
    failed: int  # fits that did not converge

    @property
    def probabilities(self) -> np.ndarray:
        """Of each true class, (rows, classes), where the model is logistic."""
        return np.exp(log_softmax(self.logits)).mean(0).T

    @property
    def flips_nothing(self) -> bool:
        """Whether it learns flip rates, and expects less than half a flip at them."""
        if not self.params.keys() - {"lam"}:
            return False
        flip_rates = 1 - np.diagonal(transition_in(self.params))
        return bool(flip_rates.mean() * self.log_likelihood.shape[1] < 0.5)

    def learned(self, name: str) -> float | None:
        value = self.params.get(name, np.nan)
        return None if np.isnan(value) else float(value)


def chosen_models(given: str | Sequence[str] | None, classes: Labels) -> list[str]:
    """Those that `accounts` names, or else all that suit the classes; and two that always run."""
    suited = [name for name, loss in NOISE_MODELS.items() if models.get(loss).serves(classes)]
    if given is None:
        return suited
    names = [canonical(str(name)) for name in as_tuple(given)]
    for name in names:
        if name not in (*NOISE_MODELS, "boundary-logistic"):  # that one is "none"
            raise unknown("noise model", name, NOISE_MODELS)
        if name in NOISE_MODELS and name not in suited:
            raise two_classes_only(f"The noise model {name}", classes.count, "Leave it out")
    return [name for name in NOISE_MODELS if name in (*ALWAYS_FITTED, *names)]


def cross_validate(
    names: list[str], fit: Fitter, assigned: np.ndarray
) -> dict[str, CrossValidated]:
    """Fit each noise model without each fold of `assigned`, (repeats, rows), and score it there."""
    kept = assigned[:, None, :] != np.arange(assigned.max() + 1)[:, None]
    kept = np.vstack([*kept, np.ones_like(kept[0, :1])])  # the last fit has all the rows
    # More columns need a stronger penalty, and fits at too weak a one are the slow ones.
    strong = min(ALPHAS, key=lambda alpha: abs(alpha - fit.features / 5))
    guess = max(FIRST_ALPHA, strong) if fit.wide else FIRST_ALPHA
    # Zero is a stationary point of some likelihoods, so all start from the logistic fit.
    start = fit("logistic", guess, kept).coefficients

    def tuned(name: str, alpha: float) -> CrossValidated:
        return _tuned(NOISE_MODELS[name], fit, assigned, kept, start, alpha)

    with ThreadPoolExecutor(core_count()) as pool:
        begun = {name: pool.submit(tuned, name, guess) for name in names if name in ALWAYS_FITTED}
        # Boundary models differ from `none` only in their tails, and so want about its penalty.
        near = begun["none"].result().alpha if "none" in begun and fit.wide else guess
        begun |= {name: pool.submit(tuned, name, near) for name in names if name not in begun}
        return {name: begun[name].result() for name in names}


def _tuned(
    model: str, fit: Fitter, assigned: np.ndarray, kept: np.ndarray, start: np.ndarray, guess: float
) -> CrossValidated:
    """α is doubled or halved for as long as the first repeat's held-out likelihood improves."""
    folds = int(assigned.max()) + 1

    def held_out(fits: Fits[np.ndarray]) -> float:
        return fits.log_likelihood[~kept[:folds]].sum(dtype=float)

    alpha, first = guess, fit(model, guess, kept[:folds], start[:folds])
    for factor in (2.0, 0.5):
        while alpha * factor in ALPHAS:
            trial = fit(model, alpha * factor, kept[:folds], first.coefficients)
            if not held_out(trial) > held_out(first):
                break
            alpha, first = alpha * factor, trial
        if alpha != guess:
            break
    rest = fit(model, alpha, kept[folds:], start[folds:])
    without, rows = assigned + folds * np.arange(len(assigned))[:, None], np.arange(kept.shape[1])
    scores = np.concatenate([first.scores, rest.scores])[without, :, rows].swapaxes(1, 2)
    logs = np.concatenate([first.log_likelihood, rest.log_likelihood])[without, rows]
    return CrossValidated(
        logits=fit.classes.logits(scores.astype(float)),  # of fits that may be in float32
        log_likelihood=logs.astype(float),
        alpha=alpha,
        # A rate that tends to 0 stops wherever the solver does.
        params={name: each[-1].astype(float).round(8) for name, each in rest.params.items()},
        failed=int((np.append(first.status, rest.status) != Status.CONVERGED).sum()),
    )


def compared(fitted: dict[str, CrossValidated], groups: np.ndarray) -> list[NoiseModelRecord]:
    """A record for each noise model, best first. Differences from the best are paired by row.

    Their standard error takes the groups, not the rows, as independent.
    """
    by_row = {name: one.log_likelihood.mean(0) for name, one in fitted.items()}
    order = sorted(by_row, key=lambda name: -by_row[name].mean())
    if order and fitted[order[0]].flips_nothing:  # it is then `none` under another name
        order.sort(key=lambda name: name != "none")
    records: list[NoiseModelRecord] = []
    for name in order:
        one, gap = fitted[name], by_row[name] - by_row[order[0]]
        error = standard_error(gap, groups)
        least = max(STANDARD_ERRORS * error, LEAST_TOTAL_GAP / len(gap))
        records.append(
            {
                "account": name,
                "model": NOISE_MODELS[name],
                "log_likelihood": float(by_row[name].mean()),
                "difference": float(gap.mean()),
                "standard_error": error,
                "told_apart": bool(-gap.mean() > least),
                "pos": one.learned("pos"),
                "neg": one.learned("neg"),
                "lam": one.learned("lam"),
                "alpha": one.alpha,
                "failed": int(one.failed),
            }
        )
    return records


def disagreement(
    fitted: dict[str, CrossValidated], scores: np.ndarray, y: np.ndarray
) -> list[dict[str, object]]:
    """In bins of an out-of-fold score: how many labels oppose its sign, and how many should.

    Distance is the score in standard deviations. No bin crosses the boundary.
    """
    distance = scores / (scores.std() or 1)
    opposed = (scores >= 0) != (y > 0)
    expected = {}
    for name, one in fitted.items():
        own_label = np.exp(one.log_likelihood).mean(0)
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
