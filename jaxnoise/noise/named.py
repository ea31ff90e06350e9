"""The registry of named noises."""

import functools
from collections.abc import Callable

from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, Missing, SyDe
from jaxnoise.noise.base import Noise
from jaxnoise.noise.boundary import BOUNDARY_FAMILIES, Boundary
from jaxnoise.noise.labels import ClassConditional, NoNoise, Uniform
from jaxnoise.noise.transitions import Instance, PairFlip, Transition

NOISES: dict[str, Callable[..., Noise]] = {
    "sy-de": SyDe,
    "asy-in": AsyIn,
    "additive": Additive,
    "categorical": Categorical,
    "uniform": Uniform,
    "class-conditional": ClassConditional,
    "none": NoNoise,
    **{f"boundary-{family}": functools.partial(Boundary, family) for family in BOUNDARY_FAMILIES},
    "pair-flip": PairFlip,
    "instance": Instance,
    "transition": Transition,
    "missing": Missing,
}
NAMES = tuple(NOISES)
