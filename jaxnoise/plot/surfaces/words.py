"""The phrases of a surface's titles, in place of the specs that a command takes."""

import itertools
import re
from collections.abc import Mapping, Sequence

from jaxnoise.core.names import PLUS, with_and
from jaxnoise.stats.captions import readable

_NOISES = {
    "none": "no noise",
    "asy-in": "Asy-In attribute noise",
    "sy-de": "Sy-De attribute noise",
    "uniform": "uniform label noise",
    "class-conditional": "class-conditional label noise",
    "additive": "additive Gaussian noise",
    "transition": "label noise from a transition matrix",
}
_OPTIONS = {
    "p": "rate",
    "pos": "positive-class rate",
    "neg": "negative-class rate",
    "sd": "standard deviation",
    "coef": "boundary coefficient",
    "features": "feature",
    "lam": "λ",
}
_MOST_LISTED = 6


def population(name: str) -> str:
    return f"Population “{readable(name)}”"


def question(name: str, noise: str) -> str:
    return f"{population(name)} under {_noises(noise)}"


def loss_name(loss: str) -> str:
    return "0-1" if loss == "zero-one" else readable(loss)


def loss_phrase(loss: str, fit_intercept: bool) -> str:
    name, bracket, options = loss_name(loss).partition(" (")
    return f"{name} loss{bracket}{options}{'' if fit_intercept else ' through the origin'}"


def answer(summary: str) -> str:
    """A verdict's. Its excess is of 0-1 risk, whichever risk the figure shows."""
    return summary.replace("(excess ", "(excess 0-1 risk of ")


def parameter(name: str) -> str:
    """The label of an axis."""
    if re.fullmatch(r"b\d+", name):
        return f"coefficient {name}"
    return {"c": "intercept c", "lam": "λ"}.get(name, name)


def held_fixed(fixed: Mapping[str, float | None]) -> str:
    """A line such as `Held fixed: b2 to b16 = 1 and c = 0`. A value of None is not known."""
    phrases = []
    for value, run in itertools.groupby(fixed, fixed.get):
        names = list(run)
        numbers = [int(name[1:]) for name in names if re.fullmatch(r"b\d+", name)]
        if len(numbers) > 2 and numbers == list(range(numbers[0], numbers[-1] + 1)):
            others = [name for name in names if not re.fullmatch(r"b\d+", name)]
            names = [f"b{numbers[0]} to b{numbers[-1]}", *others]
        phrases += [name if value is None else f"{name} = {value:.4g}" for name in names]
    return f"Held fixed: {_listed(phrases)}" if phrases else ""


def _noises(spec: str) -> str:
    spec, _, rate = spec.partition(" at rate ")
    phrase = " and ".join(map(_noise, PLUS.split(spec)))
    return f"{phrase}, scaled to rate {rate}" if rate else phrase


def _noise(spec: str) -> str:
    name, _, options = spec.partition(":")
    if "=" not in options:
        return _NOISES.get(spec) or readable(spec, noun="noise")
    if name == "transition":
        return _NOISES[name]
    phrases = []
    for key, _, written in (option.partition("=") for option in options.split(",")):
        values, word = written.split("/"), _OPTIONS.get(key, key)
        plural = "s" * (len(values) > 1 and key in _OPTIONS)
        phrases.append(f"{word}{plural} {_listed(list(map(_rounded, values)))}")
    return f"{_NOISES.get(name, f'{name} noise')} with {_listed(phrases)}"


def _rounded(value: str) -> str:
    try:
        return f"{float(value):.6g}"
    except ValueError:
        return value


def _listed(items: Sequence[str]) -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1} more"]
    return with_and(items)
