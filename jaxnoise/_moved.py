"""Where release 0.1 kept classes that a user's pickles may name."""

import importlib
import sys
import types

MOVED = {
    "data.coding": "data.codebook",
    "data.synthetic": "data.named.synthetic",
    "exact.search": "exact.verdicts.search",
    "exact.verdict": "exact.verdicts.verdict",
    "solver": "linear",
    "solver.result": "linear.result",
    "solver.status": "linear.status",
}


def answer_to_old_names() -> None:
    """Give each old module a stand-in, which imports the new one only when it is asked."""
    for old, new in MOVED.items():

        def forward(name: str, new: str = new) -> object:
            if name.startswith("__"):  # tools that walk `sys.modules` must not import anything
                raise AttributeError(name)
            return getattr(importlib.import_module(f"jaxnoise.{new}"), name)

        stand_in = sys.modules[f"jaxnoise.{old}"] = types.ModuleType(f"jaxnoise.{old}")
        vars(stand_in)["__getattr__"] = forward
