"""What the runner adds to each chunk: on threads, with a run folder, and on a Dask cluster.

The chunks do no work, so their time is all overhead. Each figure is the slope between a short run
and a long one, which leaves out the cost of starting a run; that is printed beside it.

    python benchmarks/cluster.py
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from jaxnoise.data import as_dataset
from jaxnoise.runs.catalogue import Catalogue
from jaxnoise.runs.plan import Part, join
from jaxnoise.runs.runner import execute

ROWS, COLUMNS = 256, 16  # about what a sweep's chunk returns
SHORT = 10


class Idle:
    """A plan that carries wdbc and returns ready-made numbers."""

    command = "sweep"

    def __init__(self, chunks: int) -> None:
        self.chunks = chunks
        self.settings: dict[str, Any] = {}
        self.code: dict[str, list[Any]] = {}
        self.layout: dict[str, Any] = {"chunks": chunks}
        self.datasets: Sequence[Any] = [as_dataset("wdbc")]
        self.numbers = np.random.default_rng(0).random((COLUMNS, ROWS))

    def catalogue(self) -> Catalogue:
        return Catalogue(repeats=ROWS, combinations=[(str(k),) for k in range(self.chunks)])

    def cells_of(self, chunk: int) -> tuple[np.ndarray, range]:
        return np.array([chunk]), range(ROWS)

    def run(self, chunk: int, device: Any, wanted: np.ndarray | None = None) -> Part:
        cells = {"combination": np.full(ROWS, chunk), "repeat": np.arange(ROWS)}
        return cells | {f"column_{j}": column for j, column in enumerate(self.numbers)}

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        # One chunk's worth, since writing results.csv is not a cost of chunking.
        return pd.DataFrame(join(parts[:1]))


def seconds(chunks: int, client: Client | None, stored: bool) -> float:
    plan = Idle(chunks)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        execute(plan, out=folder if stored else None, client=client, progress=False)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the runner's overhead for each chunk.")
    parser.add_argument("--chunks", type=int, default=500)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    print(f"Medians of {options.runs} runs; {options.workers} worker processes on loopback.")
    print(f"{'':24}{'ms a chunk':>12}{'ms a run':>12}")
    with cluster, Client(cluster) as dask:
        for name, client, stored in (
            ("threads", None, False),
            ("threads, run folder", None, True),
            ("cluster", dask, False),
            ("cluster, run folder", dask, True),
        ):
            seconds(SHORT, client, stored)  # imports, here and on the workers
            short, long = (
                statistics.median(seconds(chunks, client, stored) for _ in range(options.runs))
                for chunks in (SHORT, SHORT + options.chunks)
            )
            each = (long - short) / options.chunks
            print(f"{name:24}{1e3 * each:12.2f}{1e3 * (short - SHORT * each):12.1f}")


if __name__ == "__main__":
    main()
