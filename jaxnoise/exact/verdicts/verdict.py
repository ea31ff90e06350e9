"""Whether a loss is robust to a noise on a population: Definition 1 of Petety et al."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxnoise.core.names import listing
from jaxnoise.core.storing import Storable
from jaxnoise.exact.losses import ZERO_ONE, Surrogate
from jaxnoise.exact.population import Population
from jaxnoise.exact.verdicts import zero_one
from jaxnoise.exact.verdicts.excess import TIME_LIMIT, Excess, RobustnessTest
from jaxnoise.noise.combined import NoiseLike

_TIE_WORDS = {"half": "half an error", "wrong": "an error", "right": "correct"}


@dataclass(frozen=True, eq=False)
class Witness(Storable):
    """A minimiser. `tied_points`, (count, n), holds the clean points whose score is 0."""

    coef: np.ndarray
    intercept: float
    params: dict[str, float]
    clean_risk: float
    tied_points: np.ndarray

    def formula(self, features: tuple[str, ...]) -> str:
        terms = [(w, name) for w, name in zip(self.coef, features, strict=True) if w]
        parts = [f"{w:+.6g} {name}" for w, name in terms[:8]] + ["+..."] * (len(terms) > 8)
        parts += [f"{self.intercept:+.6g}"] * bool(self.intercept or not terms)
        spaced = [f"{part[0]} {part[1:].removeprefix('1 ')}" for part in parts]
        return (parts[0][0].strip("+") + " ".join(spaced)[2:]).strip()


@dataclass(frozen=True, eq=False)
class Verdict(Storable):
    """What `robustness` returns. A number that does not exist is NaN.

    Attributes:
        robust: Whether every noisy-trained minimiser has the clean-trained one's clean 0-1 risk;
            None if undecided, and `notes` says why.
        clean_risk: The clean-trained minimiser's clean 0-1 risk; the least, if there are several.
        excess_min, excess_max: The least and greatest clean 0-1 risk of a noisy-trained
            minimiser, less the clean-trained one's. They may be negative.
        clean_optimum, noisy_optimum: The least risk in the training loss, without and with noise.
        witnesses: The `clean` minimiser, and the noisy ones of `least` and `greatest` excess.
        proven: False if a minimiser is missing, may be only local, or may tie with others that
            were not examined, unless the loss is robust by symmetry.
        unique: Whether both minimisers are unique; None if that is not known.
        units: What the noise's size is measured in, where it is not a probability.
    """

    robust: bool | None
    clean_risk: float
    excess_min: float
    excess_max: float
    clean_optimum: float
    noisy_optimum: float
    witnesses: dict[str, Witness]
    proven: bool
    unique: bool | None
    notes: tuple[str, ...]
    population: str
    features: tuple[str, ...]
    noise: str
    loss: str
    fit_intercept: bool
    ties: str
    radius: float | None
    units: str = ""

    @property
    def summary(self) -> str:
        """The answer in a few words."""
        if self.robust is None:
            return "undecided"
        excess = _span(self.excess_min, self.excess_max)
        answer = "robust" if self.robust else f"not robust (excess {excess})"
        return answer if self.proven else f"{answer}, for the minimisers found"

    def __str__(self) -> str:
        setting = "with an intercept" if self.fit_intercept else "through the origin"
        setting += f", radius {self.radius:g}" if self.radius else ""
        lines = [f"{self.population}, {self.noise}, {self.loss} loss {setting}: {self.summary}"]
        if not math.isnan(self.clean_optimum + self.noisy_optimum):
            optima = f"clean {self.clean_optimum:.6g}, noisy {self.noisy_optimum:.6g}"
            lines.append(f"Least {self.loss} risk: {optima}")
        titles = {"clean": "Clean-trained", "least": "Noisy-trained"}
        if self.excess_min != self.excess_max and not math.isnan(self.excess_min):
            titles |= {"least": "Noisy-trained, best", "greatest": "Noisy-trained, worst"}
        for key in (key for key in titles if key in self.witnesses):
            witness = self.witnesses[key]
            learned = "".join(f", {name} {value:.6g}" for name, value in witness.params.items())
            score = witness.formula(self.features) + learned
            lines.append(f"{titles[key]}: score {score}; clean 0-1 risk {witness.clean_risk:.6g}")
            if len(witness.tied_points):
                rule = _TIE_WORDS[self.ties]
                lines.append(
                    f"  on its boundary, each counted as {rule}: {_list(witness.tied_points)}"
                )
        return "\n".join([*lines, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Every field in JSON's types, with None for NaN, and the version of this `format`."""
        fields = dataclasses.asdict(self)
        return {"format": 1} | {name: _plain(value) for name, value in fields.items()}


def robustness(
    population: Population | str,
    noise: NoiseLike,
    *,
    loss: Any = ZERO_ONE,
    fit_intercept: bool = True,
    ties: str | None = None,
    radius: float | None = None,
    time_limit: float = TIME_LIMIT,
    effort: int = 1,
) -> Verdict:
    """Decide whether training on the noisy population costs any clean 0-1 risk, or saves any.

    0-1 loss is minimised over the classifiers with no point on their boundary: by listing them all
    for up to five ±1 features, and otherwise by a mixed-integer program. Other losses are minimised
    with no penalty, and a score within a relative 1e-7 of 0 is a tie. One that is not convex is
    searched from many starts, and is undecided where that search is too narrow to refute it. A
    symmetric loss under uniform noise is robust by algebra.

    The program takes only classifiers with a relative margin of at least 1e-4. If the clean
    minimisers differ in clean risk, the excess ranges over all pairs, and the verdict is undecided
    unless that range excludes 0. It is also undecided if the risk keeps falling as the classifier
    grows, if λ runs to 0 or infinity, or if equally low minima disagree on the excess.

    Args:
        population: a `Population`, or what `Population.load` reads.
        noise: anything that `jn.noise.get` accepts except a function.
        loss: `zero-one`, or anything that `jn.models.get` accepts.
        fit_intercept: False puts the boundary through the origin.
        ties: as in `jn.risk`.
        radius: minimise inside the ball ‖coef‖ ≤ radius. Scale means nothing to 0-1 loss. The
            intercept is free, except for `unhinged` and the `unbiased-` losses.
        time_limit: seconds for each of at most four mixed-integer programs.
        effort: multiplies the starts from which a loss that is not convex is minimised.

    Returns:
        A verdict, with `robust`, `summary`, `notes`, `excess_min`, `excess_max`, `clean_risk`,
        `clean_optimum`, `noisy_optimum`, `proven` and `unique`. Each of its `witnesses` has `coef`,
        `intercept`, `params`, `clean_risk`, the `tied_points` that the tie rule decides, and
        `formula(features)`, its score as text. `population`, `features`, `noise`, `loss`,
        `fit_intercept`, `ties` and `radius` record the question, and `units` says what `additive`
        noise is measured in. `to_dict()` has all but `summary`, with None for NaN and a `format`.
    """
    with jax.enable_x64(True):
        test = RobustnessTest(
            population=population,
            like=noise,
            loss=loss,
            fit_intercept=fit_intercept,
            ties=ties,
            radius=radius,
            time_limit=time_limit,
            effort=effort,
        )
        excess = test.excess_under(test.noise)
    clean, noisy, question = test.reference, excess.noisy, test.question
    chosen = {
        "clean": (clean, clean.least),
        "least": (noisy, noisy.least),
        "greatest": (noisy, noisy.greatest),
    }
    witnesses = {
        key: Witness(
            coef=theta[:-1].copy(),
            intercept=float(theta[-1]),
            params=found.params,
            clean_risk=question.clean_risk(theta),
            tied_points=question.clean.points[question.clean.signs(theta) == 0],
        )
        for key, (found, theta) in chosen.items()
        if theta is not None
    }
    both = (clean, noisy)
    examined = all(found.optimal and found.complete and not found.local for found in both)
    uniqueness = {found.unique for found in both}
    return Verdict(
        robust=excess.robust,
        clean_risk=question.clean_risk(clean.least),
        excess_min=excess.excess_min,
        excess_max=excess.excess_max,
        clean_optimum=float(clean.optimum),
        noisy_optimum=float(noisy.optimum),
        witnesses=witnesses,
        proven=excess.by_symmetry or (len(witnesses) == 3 and examined),
        unique=False if False in uniqueness else None if None in uniqueness else True,
        notes=_notes(test, excess),
        population=test.population.name,
        features=test.population.features,
        noise=test.noise.spec,
        loss=test.loss.name,
        fit_intercept=bool(fit_intercept),
        ties=test.ties,
        radius=radius and float(radius),
        units=test.noise.units,
    )


def _notes(test: RobustnessTest, excess: Excess) -> tuple[str, ...]:
    clean, noisy, loss, question = test.reference, excess.noisy, test.loss, test.question
    notes = [f"The {k} risk {f.note}" for k, f in (("clean", clean), ("noisy", noisy)) if f.note]
    if clean.note and clean.note == noisy.note:
        notes = [f"Clean or noisy, the risk {clean.note}"]
    if test.ambiguous:
        span = _span(*test.clean_risks)
        notes.append(f"The clean minimisers disagree: their clean 0-1 risk runs from {span}.")
    listed = zero_one.can_list(question.clean, question.fit_intercept)
    if not (isinstance(loss, Surrogate) or listed):
        notes.append(
            "A mixed-integer program searched the classifiers with a relative margin of at least "
            f"{zero_one.MARGIN:g}."
        )
    bounds_intercept = isinstance(loss, Surrogate) and not loss.model.bounded_below
    if bounds_intercept and question.fit_intercept and math.isfinite(question.radius):
        notes.append("For this loss the ball bounds the intercept too.")
    if (test.rows.y != test.population.labels).any():
        notes.append("The clean labels are the sides of the noise's boundary, as relabel asks.")
    return tuple(filter(None, (*notes, excess.reason, test.noise.units, *test.population.notes)))


def _span(low: float, high: float) -> str:
    return f"{low:.6g}" if abs(high - low) < 1e-12 else f"{low:.6g} to {high:.6g}"


def _list(points: np.ndarray) -> str:
    return listing(points, 6, lambda point: "(" + ", ".join(f"{x:g}" for x in point) + ")")


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
