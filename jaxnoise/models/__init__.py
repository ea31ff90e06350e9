"""Pointwise losses: the named ones, your own, and either on a network or a kernel."""

from jaxnoise.models.architectures import mlp, network, rbf
from jaxnoise.models.named import NAMES, get, unbiased, weighted
from jaxnoise.models.user_loss import from_loss, from_margin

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
