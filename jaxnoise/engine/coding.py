"""A data set's columns and classes, as the pure core takes them."""

import numpy as np

from jaxnoise.core.labels import Labels
from jaxnoise.data import Dataset
from jaxnoise.noise.columns import Columns


def columns_of(data: Dataset) -> Columns:
    return Columns(
        names=data.features,
        binary=tuple(data.binary.tolist()),
        groups=data.groups,
        classes=labels_of(data),
        in_study=True,
    )


def labels_of(data: Dataset) -> Labels:
    return Labels.of(data.class_count, data.classes)


def true_labels(data: Dataset) -> np.ndarray:
    return data.y if data.clean_y is None else data.clean_y
