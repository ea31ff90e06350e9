"""How labels and features get corrupted."""

from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, Missing, SyDe
from jaxnoise.noise.boundary import Boundary
from jaxnoise.noise.combined import Combined, get
from jaxnoise.noise.labels import ClassConditional, Uniform
from jaxnoise.noise.named import NAMES
from jaxnoise.noise.transitions import Instance, PairFlip, Transition
from jaxnoise.noise.user_noise import from_function, from_probability

__all__ = [
    "NAMES",
    "Additive",
    "AsyIn",
    "Boundary",
    "Categorical",
    "ClassConditional",
    "Combined",
    "Instance",
    "Missing",
    "PairFlip",
    "SyDe",
    "Transition",
    "Uniform",
    "from_function",
    "from_probability",
    "get",
]
