"""Run every script, or those named. One that fails is reported, and the others still run.

After a stop or a failure, the same command passes over the scripts that finished.

A script whose data cannot be had is named at the end, and the exit status is then 1. For PDFs, a
script with a `redraw` function draws from the tables that the folder already has, and the others
run again. A setting in which any fit has no score has no mean.
"""

import sys
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from sims import index
from sims.common import folder, parser, perform


def run(out: Path, quick: bool, names: Sequence[str], pdf: bool = False) -> None:
    import jax

    finished = out / (".finished" + "-quick" * quick + "-pdf" * pdf)
    finished.mkdir(parents=True, exist_ok=True)
    problems = {}
    for name in names:
        print(f"sims.{name}", flush=True)
        if (finished / name).exists():
            print(f"  finished earlier; delete {finished / name} to run it again", flush=True)
            continue
        start, cpu = time.perf_counter(), time.process_time()
        try:
            perform(name, out, quick=quick, pdf=pdf)
            (finished / name).touch()
        except Exception as error:
            # A file that cannot be had, or an absent package, explains itself in one line.
            if not isinstance(error, ValueError | ModuleNotFoundError):
                traceback.print_exc()
            problems[name] = f"{type(error).__name__}: {error}"
        index.write(out)
        outcome = "failed after" if name in problems else "took"
        seconds = f"{time.perf_counter() - start:.0f} s ({time.process_time() - cpu:.0f} s of CPU)"
        print(f"  {outcome} {seconds}", flush=True)
        if not quick:
            jax.clear_caches()
    if problems:
        lines = [f"  sims.{name}: {problem}" for name, problem in problems.items()]
        sys.exit("\n".join(["These scripts did not finish:", *lines]))
    for name in names:
        (finished / name).unlink(missing_ok=True)


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("names", nargs="*", metavar="SCRIPT", help=", ".join(index.scripts()))
    options = command.parse_args()
    if unknown := sorted(set(options.names) - set(index.scripts())):
        command.error(f"no script is named {', '.join(unknown)}; --help lists them")
    run(folder(options), options.quick, options.names or index.scripts(), options.pdf)
    print(f"Wrote to {folder(options)}")
