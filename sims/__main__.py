"""Run every script. One that fails is reported, and the others still run."""

import importlib
import pkgutil
import sys
import time
import traceback
from pathlib import Path

import sims
from sims.common import main

NOT_SCRIPTS = ("__main__", "common", "published")


def scripts() -> list[str]:
    modules = pkgutil.iter_modules(sims.__path__)
    return sorted(module.name for module in modules if module.name not in NOT_SCRIPTS)


def run(out: Path, quick: bool) -> None:
    import jax

    problems = {}
    for name in scripts():
        print(f"sims.{name}", flush=True)
        start = time.perf_counter()
        try:
            importlib.import_module(f"sims.{name}").run(out, quick)
        except Exception as error:
            # A file that cannot be had, or an absent package, explains itself in one line.
            if not isinstance(error, ValueError | ModuleNotFoundError):
                traceback.print_exc()
            problems[name] = f"{type(error).__name__}: {error}"
        outcome = "failed after" if name in problems else "took"
        print(f"  {outcome} {time.perf_counter() - start:.0f} s", flush=True)
        if not quick:
            jax.clear_caches()
    if problems:
        lines = [f"  sims.{name}: {problem}" for name, problem in problems.items()]
        sys.exit("\n".join(["These scripts did not finish:", *lines]))


if __name__ == "__main__":
    main(run)
