"""Named data sets, and your own files, tables and arrays in the same form."""

from jaxnoise.data import Dataset
from jaxnoise.data import as_dataset as load
from jaxnoise.data.named import catalog, crowd_ratings

__all__ = ["Dataset", "catalog", "crowd_ratings", "load"]
