"""What users keep in pickles."""

import importlib
from types import ModuleType
from typing import Any, SupportsIndex


class Storable:
    """Pickles as a kind and its plain state, so that no class of the package is named in the file.

    `migrations/pickles.py` states what each kind holds.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return _migration("pickles").reduced(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        """Only a pickle that names the class itself comes here, as those of older releases do."""
        vars(self).update(_migration("released").upgraded_fields(type(self), state))


def _migration(name: str) -> ModuleType:
    return importlib.import_module(f"jaxnoise.migrations.{name}")
