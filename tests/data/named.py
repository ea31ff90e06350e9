"""The catalog of named sets, by name."""

from jaxnoise import datasets

CATALOG = datasets.catalog().set_index("name")
REAL_NOISE = [
    *("income94", "income94-single", "leaves6", "leaves6-single"),
    *("youtube", "noisyag-news", "hausa", "politeness"),
]


def assert_as_listed(data):
    entry = CATALOG.loc[data.name]
    assert (*data.X.shape, len(data.classes)) == (entry.rows, entry.features, entry.classes)
    if data.class_count:
        assert entry.isna().positives
    else:
        assert (data.y == 1).sum() == entry.positives
