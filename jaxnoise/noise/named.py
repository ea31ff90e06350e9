"""The table of named noises."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxnoise._names import build, format_spec
from jaxnoise.noise.attributes import Additive, AsyIn, Categorical, SyDe
from jaxnoise.noise.base import Noise
from jaxnoise.noise.boundary import BOUNDARY_FAMILIES, Boundary
from jaxnoise.noise.composite import Combined, Custom, from_function
from jaxnoise.noise.labels import ClassConditional, NoNoise, Uniform

_NOISES: dict[str, Callable[..., Noise]] = {
    **{
        noise.name: noise
        for noise in (SyDe, AsyIn, Additive, Categorical, Uniform, ClassConditional, NoNoise)
    },
    **{f"boundary-{family}": functools.partial(Boundary, family) for family in BOUNDARY_FAMILIES},
}
NAMES = tuple(_NOISES)


def get(noise: Any) -> Noise:
    """The noise that a name or a function stands for.

    Parameters follow a colon, and `+` joins a label noise to an attribute noise:
    `asy-in:p=0.12/0.23`, `boundary-laplace:lam=0.3`, `uniform:p=0.1+sy-de:p=0.2`.
    """
    if isinstance(noise, Noise):
        return noise
    if callable(noise):
        return from_function(noise)
    if not isinstance(noise, str):
        raise ValueError(f"A noise is a name, a jn.noise object or a function; got {noise!r}.")
    parts = [build("noise", part, _NOISES) for part in re.split(r"\+(?=\s*[A-Za-z])", noise)]
    return functools.reduce(Combined, parts)


def spec_of(noise: Any) -> str:
    """The text that `get` turns back into this noise."""
    if isinstance(noise, Combined):
        return "+".join(map(spec_of, noise.parts))
    if isinstance(noise, Custom):
        return noise.name
    options: dict[str, Any] = {}
    for field in dataclasses.fields(noise):
        value = getattr(noise, field.name)
        if field.name != "family" and value is not None and np.any(value != field.default):
            options[field.name] = tuple(np.ravel(value).tolist())
    return format_spec(noise.name, options)
