"""How labels and features get corrupted."""

from jaxnoise.noise.attributes import AsyIn, Categorical, Gaussian, SyDe
from jaxnoise.noise.boundary import Boundary
from jaxnoise.noise.composite import Combined, from_function
from jaxnoise.noise.labels import ClassConditional, Uniform
from jaxnoise.noise.named import NAMES, get

__all__ = [
    "NAMES",
    "AsyIn",
    "Boundary",
    "Categorical",
    "ClassConditional",
    "Combined",
    "Gaussian",
    "SyDe",
    "Uniform",
    "from_function",
    "get",
]
