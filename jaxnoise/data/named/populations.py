"""The papers' finite populations, as the arguments of `Population`."""

from pathlib import Path
from typing import Any

from jaxnoise.core.names import parse_spec, unknown
from jaxnoise.data.named.sets import set_name

Fields = dict[str, Any]

_SQUARE = [(1, 1), (1, -1), (-1, -1), (-1, 1)]
_CASE_WEIGHTS = (0.25, 0.33, 0.39, 0.03)


def _long_servedio(g: float) -> Fields:
    return {
        "points": [(1, 0), (g, 5 * g), (g, -g)],
        "labels": (1, 1, 1),
        "weights": (1, 1, 2),
        "notes": ("long-servedio lists y·x with the label +1, so it is meant for no intercept.",),
    }


NAMED: dict[str, Fields] = {
    "example-1": {"points": [-1, 1], "labels": (1, -1), "weights": (1, 3)},
    "example-2": {
        "points": [(-1, 1), (-1, -1), (1, -1)],
        "labels": (1, -1, 1),
        "weights": (1, 2, 1),
        "ties": "wrong",
        "notes": (
            "By default example-2 counts a score of 0 as wrong, the rule that gives the paper's "
            "numbers.",
        ),
    },
    "example-3": {"points": _SQUARE[:3], "labels": (1, -1, -1)},
    "case-1": {"points": _SQUARE, "labels": (1, -1, 1, -1), "weights": _CASE_WEIGHTS},
    "case-2": {"points": _SQUARE, "labels": (1, -1, -1, 1), "weights": _CASE_WEIGHTS},
    "case-3": {"points": _SQUARE, "labels": (1, -1, -1, -1), "weights": _CASE_WEIGHTS},
    "case-4": {"points": _SQUARE, "labels": (-1, -1, -1, -1), "weights": _CASE_WEIGHTS},
    "and": {"points": _SQUARE, "labels": (1, -1, -1, -1)},
    "long-servedio": _long_servedio(1 / 24),
}


def population_name(source: object) -> str | None:
    """The population that `source` stands for, however it is spelt and whatever its options."""
    text = source.partition(":")[0] if isinstance(source, str) else ""
    name = text.strip().lower().replace("_", "-").replace(" ", "-")
    return name if name in NAMED else None


def is_name(source: object) -> bool:
    """Whether a study takes `source` for a name. A file comes before a population of its name."""
    return bool(set_name(source) or (population_name(source) and not Path(str(source)).is_file()))


def named_population(source: str) -> Fields:
    """From a name, which may give Long and Servedio's margin: `long-servedio:g=1/2`."""
    name, options = str(population_name(source)), parse_spec(source)[1]
    known = ["g"] if name == "long-servedio" else []
    for option in options.keys() - known:
        raise unknown(f"option of {name}", option, known)
    if not options:
        return NAMED[name] | {"name": name}
    g = options["g"]
    top, bottom, *more = g if isinstance(g, tuple) else (g, 1)
    if more or not 0 < top <= bottom < float("inf"):
        raise ValueError(f"In {source}, g must be above 0 and at most 1, such as 0.5 or 1/24.")
    name = f"{name}:g={top:g}/{bottom:g}".removesuffix("/1")
    return _long_servedio(top / bottom) | {"name": name}
