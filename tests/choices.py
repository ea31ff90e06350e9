"""The names that the package offers in place of one that it does not know."""

import inspect
import re

import pytest

import jaxnoise as jn


def offered(function, *arguments, **options):
    """At most the first 30."""
    with pytest.raises(ValueError, match="Choices: ") as refusal:
        function(*arguments, **options)
    return re.search(r"Choices: (.*?)( and \d+ more)?\.$", str(refusal.value))[1].split(", ")


def read_options():
    named = inspect.signature(jn.datasets.load).parameters
    return [name for name in offered(jn.datasets.load, "wdbc", absent=1) if name not in named]
