"""Tables from files, named data sets and synthetic data. Nothing here imports JAX."""

from jaxnoise.data.dataset import Dataset, require_two_classes
from jaxnoise.data.files.points import read_points
from jaxnoise.data.held_out import as_test_set
from jaxnoise.data.loading import as_dataset
from jaxnoise.data.writing import write_csv
from jaxnoise.spec.reading import ReadOptions, check_keywords

__all__ = [
    "Dataset",
    "ReadOptions",
    "as_dataset",
    "as_test_set",
    "check_keywords",
    "read_points",
    "require_two_classes",
    "write_csv",
]
