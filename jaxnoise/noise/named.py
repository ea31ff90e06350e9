"""The table of named noises."""

import functools
from collections.abc import Callable

from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, SyDe
from jaxnoise.noise.base import Noise
from jaxnoise.noise.boundary import BOUNDARY_FAMILIES, Boundary
from jaxnoise.noise.labels import ClassConditional, NoNoise, Uniform
from jaxnoise.noise.transitions import Instance, PairFlip, Transition

NOISES: dict[str, Callable[..., Noise]] = {
    **{
        noise.name: noise
        for noise in (SyDe, AsyIn, Additive, Categorical, Uniform, ClassConditional, NoNoise)
    },
    **{f"boundary-{family}": functools.partial(Boundary, family) for family in BOUNDARY_FAMILIES},
    **{noise.name: noise for noise in (PairFlip, Instance, Transition)},
}
NAMES = tuple(NOISES)
