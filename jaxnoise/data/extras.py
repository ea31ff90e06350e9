"""Libraries that only some formats need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f"Reading this file needs {module.partition('.')[0]}: pip install 'jaxnoise[{extra}]'"
        ) from None
