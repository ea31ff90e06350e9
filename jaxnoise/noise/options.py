"""A noise's options, which a grid may set."""

import inspect
from collections.abc import Mapping

from jaxnoise.core.names import format_spec, parse_spec
from jaxnoise.noise.base import Noise
from jaxnoise.noise.composite import PLUS, NoiseLike, get
from jaxnoise.noise.named import NOISES


def offered(noise: NoiseLike, values: Mapping[str, float]) -> Noise:
    """`get`, for a name that may lack options which only these values supply."""

    def completed(part: str) -> str:
        name, written = parse_spec(part)
        accepted = inspect.signature(NOISES[name]).parameters if name in NOISES else ()
        return format_spec(name, written | {k: v for k, v in values.items() if k in accepted})

    if isinstance(noise, str) and values:
        return get("+".join(map(completed, PLUS.split(noise))))
    return get(noise)
