"""How labels and features get corrupted."""

from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, SyDe
from jaxnoise.noise.boundary import Boundary
from jaxnoise.noise.composite import Combined, from_function, get
from jaxnoise.noise.labels import ClassConditional, Uniform
from jaxnoise.noise.named import NAMES
from jaxnoise.noise.probability import from_probability
from jaxnoise.noise.transitions import Instance, PairFlip, Transition

__all__ = [
    "NAMES",
    "Additive",
    "AsyIn",
    "Boundary",
    "Categorical",
    "ClassConditional",
    "Combined",
    "Instance",
    "PairFlip",
    "SyDe",
    "Transition",
    "Uniform",
    "from_function",
    "from_probability",
    "get",
]
