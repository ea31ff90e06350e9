"""The engine's shape on an accelerator, checked without one."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import jaxnoise as jn
from jaxnoise.core import compiling
from jaxnoise.engine import layout
from jaxnoise.spec.studies import CompareSpec, SweepSpec
from jaxnoise.studies.compare.study import plan_of as comparison_plan
from jaxnoise.studies.sweep.plan import Sweep
from jaxnoise.studies.sweep.study import plan_of as sweep_plan
from tests import reference

X, Y = DATA = reference.cancer()
BITS, _ = reference.bits()


def plan_on_an_accelerator(monkeypatch, study, data=DATA, memory=16e9, **options):
    with monkeypatch.context() as patch:
        patch.setattr(layout, "accelerator_memory", lambda: memory)
        if study == "sweep":
            return sweep_plan(SweepSpec(data=data, **options), Sweep)
        return comparison_plan(CompareSpec(data=data, **options))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "options"),
    [("sweep", {"repeats": 100}), ("compare", {"repeats": 7, "folds": 3, "alpha": [1, 9]})],
)
def test_workers_on_another_device_give_every_row(monkeypatch, study, options):
    plan = plan_on_an_accelerator(monkeypatch, study, models="squared", **options)
    on_a_worker = pickle.loads(pickle.dumps(plan))
    assert on_a_worker.layout == plan.layout
    parts = [on_a_worker.run(chunk, jax.devices()[0]) for chunk in range(plan.chunks)]
    expected = getattr(jn, plan.command)(DATA, models="squared", **options)
    assert expected.attrs["layout"] != plan.layout
    pd.testing.assert_frame_equal(
        plan.table(parts).drop(columns="steps"), expected.drop(columns="steps"), rtol=1e-4
    )
    parts[0] = {name: column[1:] for name, column in parts[0].items()}
    with pytest.raises(ValueError, match=f"but the study has {len(expected)}"):
        plan.table(parts)


@pytest.mark.parametrize(("repeats", "lanes"), [(1, 8), (12, 64), (1000, 1024)])
def test_lanes_follow_the_fits_wanted(monkeypatch, repeats, lanes):
    assert plan_on_an_accelerator(monkeypatch, "sweep", repeats=repeats).layout["lanes"] == [lanes]


def lowered_programs(monkeypatch, run, platform):
    """Each program that `run` calls, as it would be lowered for that platform."""
    found, call = [], compiling._Program.__call__

    def lower(program, structure, arrays):
        if program._build and not compiling.is_traced(arrays):
            traced = program._build().trace(structure, *arrays)
            found.append(traced.lower(lowering_platforms=(platform,)))
        return call(program, structure, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(compiling, "_sole_cpu", lambda *_: None)
        patch.setattr(compiling, "programs", compiling._RecentPrograms(9))
        patch.setattr(compiling._Program, "__call__", lower)
        run()
    return found


@pytest.mark.slow
def test_batches_in_flight_fit_the_memory_together(monkeypatch):
    options = {"noise": "asy-in", "models": "logistic", "repeats": 200}
    plan = plan_on_an_accelerator(monkeypatch, "sweep", (BITS, Y), memory=2e8, **options)
    programs = lowered_programs(monkeypatch, lambda: plan.run(0, jax.devices()[0]), "cpu")
    batch = max(
        used.temp_size_in_bytes + used.argument_size_in_bytes + used.output_size_in_bytes
        for used in (program.compile().memory_analysis() for program in programs)
    )
    assert 2e8 / 50 < layout.BATCHES_IN_FLIGHT * batch < 2e8 / 2


def test_an_accelerator_takes_few_batches_at_once(monkeypatch):
    class Accelerator:
        platform = "gpu"

    device, inside, most, never = Accelerator(), [], [], threading.Event()
    monkeypatch.setattr(jax, "default_device", lambda _: jax.enable_x64(False))

    def chunk(_):
        with layout.running_on(device, "float32"):
            inside.append(1)
            never.wait(0.02)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(chunk, range(16)))
    assert max(most) == layout.BATCHES_IN_FLIGHT


@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_running_out_of_memory_gives_the_advice(study):
    class Greedy(DummyClassifier):
        def fit(self, X, y):
            raise jax.errors.JaxRuntimeError(
                "RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes."
            )

    with pytest.raises(MemoryError, match="`chunk_size`"):
        study(DATA, models=Greedy(), repeats=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "run",
    [
        lambda: jn.sweep((BITS, Y), noise="uniform+sy-de", models="logistic", repeats=2),
        lambda: jn.sweep((BITS, Y), noise="asy-in", models="corrected-squared", repeats=2),
        lambda: jn.sweep("square", noise="boundary-probit", models="asym-laplace", repeats=2),
        lambda: jn.sweep(DATA, models="flip-logistic", optimizer="adam:learning_rate=1", repeats=2),
        lambda: jn.compare("wdbc", models="logistic", repeats=1),
        lambda: jn.fit("hinge", BITS, Y),
    ],
    ids=["signs", "own tables", "one pass", "optimizer", "folds", "fit"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_programs_lower_for_cuda_and_never_call_the_host(monkeypatch, run):
    text = "".join(program.as_text() for program in lowered_programs(monkeypatch, run, "cuda"))
    assert "stablehlo.while" in text
    assert "lapack" not in text and "callback" not in text


def test_tables_are_padded_only_where_that_is_cheaper_than_compiling():
    shapes = [(300, 6), (200, 9), (100_000, 50)]
    assert layout.shared_shapes(shapes, 1000) == [(300, 9), (300, 9), (100_000, 50)]
    assert layout.shared_shapes(shapes, 10**7) == shapes
