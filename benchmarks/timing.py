"""Time a function in a process of its own: cold, warm, and its peak memory."""

import importlib
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

WARM_SECONDS = 2.0


class Timing(NamedTuple):
    cold: float  # from the start of the process to the first result, with no compilation cache
    warm: float  # the best of the later calls
    megabytes: float  # the main process's peak; a peer's workers are not counted
    result: Any


def measure(module: str, *arguments: str) -> Timing:
    """Time the function that `module.pick(*arguments)` returns."""
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false", "PYTHONWARNINGS": "ignore"}
    # Where these are set they hold OpenBLAS to an old kernel, which would slow the peers.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(name, None)
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "timing")
        command = [
            sys.executable,
            "-m",
            __name__,
            str(answer),
            str(time.time()),
            module,
            *arguments,
        ]
        subprocess.run(command, env=environment, check=True)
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
