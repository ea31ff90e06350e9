"""Run a plan's chunks."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import pandas as pd

from jaxnoise.studies.plan import Plan


def execute(
    plan: Plan,
    *,
    out: Any = None,
    overwrite: bool = False,
    client: Any = None,
    progress: Any = None,
) -> pd.DataFrame:
    devices = jax.local_devices()
    with ThreadPoolExecutor(max(len(devices), len(os.sched_getaffinity(0)))) as pool:
        parts = list(pool.map(lambda i: plan.run(i, devices[i % len(devices)]), range(plan.chunks)))
    return plan.table(parts)
