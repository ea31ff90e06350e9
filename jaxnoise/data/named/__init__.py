"""The data sets that have a name: their recipes, and the downloads that those need."""

from jaxnoise.data.named.sets import NAMES, catalog, crowd_ratings, load_named, set_name

__all__ = ["NAMES", "catalog", "crowd_ratings", "load_named", "set_name"]
