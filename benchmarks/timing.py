"""Time a function in a process of its own: cold, warm, and its peak memory."""

import compileall
import contextlib
import importlib
import io
import os
import pickle
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
RELEASE, RELEASE_COMMIT = "release 0.2", "f36fe0c"
WARM_SECONDS = 2.0
ROUNDS = 3  # at most. The sides take turns, since a machine's speed drifts.
NO_CACHE = {"JAXNOISE_NO_CACHE": "1"}
UNSET = (
    # Each timing chooses its own cache.
    *NO_CACHE,
    "JAX_COMPILATION_CACHE_DIR",
    "JAX_ENABLE_COMPILATION_CACHE",
    # These hold OpenBLAS to an old kernel, which would slow the peers.
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
)


class Timing(NamedTuple):
    cold: float  # from the start of the process to the first result, with no compilation cache
    warm: float  # the best of the later calls
    megabytes: float  # the main process's peak; a peer's workers are not counted
    result: Any


@contextlib.contextmanager
def release_tree() -> Iterator[Path]:
    """A folder that holds the release's package, taken from this clone's history."""
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "jaxnoise"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        # As an installation does, so that no timing pays for it.
        for package in (Path(folder, "jaxnoise"), ROOT / "jaxnoise", ROOT / "benchmarks"):
            compileall.compile_dir(package, quiet=1)
        yield Path(folder)


def by_rows() -> dict[str, Any]:
    """Keywords that split row by row, as the peers do, and as the release does unasked."""
    import jaxnoise

    return {"group": False} if "fit_table" in jaxnoise.__all__ else {}


def python(tree: Path, arguments: Sequence[str], variables: Mapping[str, str]) -> str:
    """What a new process prints. It has the package of `tree`, and this clone's benchmarks."""
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    environment |= {"PYTHONPATH": f"{tree}{os.pathsep}{ROOT}", "PYTHONWARNINGS": "ignore"}
    # Without -P the package in the working folder would come before that of `tree`.
    command = [sys.executable, "-P", *arguments]
    return subprocess.check_output(command, env=environment | dict(variables), text=True)


def measure(module: str, *arguments: str, tree: Path = ROOT) -> Timing:
    """Time the function that `module.pick(*arguments)` returns."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "timing")
        python(tree, ["-m", __name__, str(answer), str(time.time()), module, *arguments], NO_CACHE)
        return Timing(*pickle.loads(answer.read_bytes()))


def best_of(function: Any, seconds: float = WARM_SECONDS) -> float:
    """The shortest of the calls that fit in `seconds`, and at least one."""
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def _peak_megabytes() -> float:
    """On Linux `ru_maxrss` starts from the parent's peak, so ask for this process's own."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _child(answer: str, started: str, module: str, *arguments: str) -> None:
    warnings.simplefilter("ignore")
    function = importlib.import_module(module).pick(*arguments)
    result = function()
    cold = time.time() - float(started)
    peak = _peak_megabytes()
    warm = best_of(function)
    result = result.compute() if hasattr(result, "compute") else result
    Path(answer).write_bytes(pickle.dumps((cold, warm, peak, result)))


if __name__ == "__main__":
    _child(*sys.argv[1:])
