"""Pointwise losses of a linear score: the named models, and wrappers for your own."""

from jaxnoise.models.custom import from_loss, from_margin
from jaxnoise.models.named import NAMES, get, unbiased, weighted

__all__ = ["NAMES", "from_loss", "from_margin", "get", "unbiased", "weighted"]
