"""`jax.jit` with the options that suit the studies."""

from collections.abc import Callable
from typing import Any

import jax
import os, json


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    return jax.jit(function, compiler_options=json.loads(os.environ.get("CO", "{}")), **options)
