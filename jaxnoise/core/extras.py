"""Libraries that are installed only with one of the package's extras."""

import importlib
from types import ModuleType


def require(module: str, extra: str, what: str = "Reading this file") -> ModuleType:
    """Import a module, or say that `what` needs it and which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(
            f"{what} needs {module.partition('.')[0]}: pip install 'jaxnoise[{extra}]'"
        ) from None
