"""Pointwise losses: the named ones, your own, and either on a network or a kernel."""

from jaxnoise.models.curved import mlp, network, rbf
from jaxnoise.models.custom import from_loss, from_margin
from jaxnoise.models.named import NAMES, get, unbiased, weighted

__all__ = [
    "NAMES",
    "from_loss",
    "from_margin",
    "get",
    "mlp",
    "network",
    "rbf",
    "unbiased",
    "weighted",
]
