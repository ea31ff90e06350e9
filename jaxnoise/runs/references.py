"""Telling `module:name`, which stands for a user's code, from a model's or a noise's own name."""

import re
from typing import Literal

from jaxnoise.core.names import PLUS, canonical

Kind = Literal["model", "noise"]

_REFERENCE = r"(?P<module>[^:=]+):(?P<name>[^\W\d][\w.]*)(?P<options>:.*)?"


def reference(spec: str, kind: Kind) -> re.Match[str] | None:
    """With the groups `wrapper`, `module`, `name` and `options`; None if it names no module."""
    if not re.fullmatch(_REFERENCE, spec.strip()):  # which most are not, and need not wait for JAX
        return None
    from jaxnoise.models.named import ARCHITECTURES, PREFIXES
    from jaxnoise.models.named import NAMES as MODELS
    from jaxnoise.noise.named import NAMES as NOISES

    match = re.fullmatch(f"(?P<wrapper>{'|'.join(PREFIXES)})?{_REFERENCE}", spec.strip())
    assert match
    # `gce:q` is an option that lacks its value, which the library will say.
    known = (*MODELS, *ARCHITECTURES) if kind == "model" else NOISES
    is_named = canonical(PLUS.split(match["module"])[-1]) in known
    is_named |= f"{match['wrapper']}{match['module']}" in MODELS
    return None if is_named else match


def loss_reference(spec: str) -> re.Match[str] | None:
    """The same for the option `loss` of a network or a kernel."""
    loss = re.search(r"[:,]\s*loss\s*=([^,]*)", spec)
    return reference(loss[1], "model") if loss else None
