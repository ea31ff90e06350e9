"""Studies that share one list of arguments, and differ in their plan."""

import functools
import inspect
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple, ParamSpec

import pandas as pd

from jaxnoise.runs.runner import execute
from jaxnoise.studies.sweep.plan import Sweep

if TYPE_CHECKING:
    from distributed import Client

P = ParamSpec("P")


class Job(NamedTuple):
    """A plan, and where and how to run it."""

    plan: Sweep
    out: str | PathLike[str] | None
    overwrite: bool
    client: "Client | str | None"
    progress: bool | None


def study(
    job_of: Callable[P, Job],
) -> Callable[[Callable[[Sweep], Sweep]], Callable[P, pd.DataFrame]]:
    """Give a function from plan to plan `job_of`'s arguments, and run the plan that it returns."""

    def decorate(plan_of: Callable[[Sweep], Sweep]) -> Callable[P, pd.DataFrame]:
        def run(*arguments: P.args, **options: P.kwargs) -> pd.DataFrame:
            job = job_of(*arguments, **options)._asdict()
            return execute(plan_of(job.pop("plan")), **job)

        functools.update_wrapper(run, plan_of)
        run.__doc__ = run.__doc__ or job_of.__doc__
        run.__annotations__ = job_of.__annotations__ | {"return": pd.DataFrame}
        signature = inspect.signature(job_of).replace(return_annotation=pd.DataFrame)
        vars(run).update(__wrapped__=job_of, __signature__=signature)
        return run

    return decorate
