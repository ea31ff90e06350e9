"""How time and memory grow: with repeats, grid points, classes, large tables and a bad fit."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import jaxnoise as jn
from benchmarks.timing import best_of, measure

SHAPES = {"tall": (1_000_000, 50), "wide": (5_000, 2_000)}


def table(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated features, and labels from a logistic model."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    X += 0.5 * rng.standard_normal((rows, 1))
    scores = X @ rng.standard_normal(features) * 2 / np.sqrt(features)
    return X, np.sign(scores + rng.logistic(size=rows))


def clusters(classes: int, rows: int = 10_000, features: int = 16) -> tuple[np.ndarray, np.ndarray]:
    """Normal classes of equal size, which overlap."""
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    return rng.standard_normal((classes, features))[y] + rng.standard_normal((rows, features)), y


def pick(kind: str, setting: str) -> Callable[[], Any]:
    if kind.endswith(" classes"):
        data = clusters(int(kind.split()[0]))
        return lambda: len(jn.sweep(data, models="logistic", rates=0.2, repeats=int(setting)))
    if kind in ("repeats", "points"):
        repeats, points = (int(setting), 1) if kind == "repeats" else (100, int(setting))
        alpha = np.geomspace(0.1, 1000, points).tolist()
        return lambda: len(jn.sweep("wdbc", models="logistic", repeats=repeats, alpha=alpha))
    X, y = table(*SHAPES[kind])

    def ours() -> float:
        import jax

        with jax.enable_x64(True):
            return float(jn.fit("logistic", X, y).objective)

    def peer() -> Any:
        from sklearn.linear_model import LogisticRegression

        from benchmarks.peers import Later

        model = LogisticRegression(solver=setting, max_iter=5000).fit(X, y)
        w = model.coef_[0]
        return Later(lambda: np.logaddexp(0, -y * model.decision_function(X)).sum() + w @ w / 2)

    return ours if setting == "ours" else peer


def hopeless(scale: float) -> None:
    """A sweep of 1,000 easy fits, in which one cell's labels are then made separable.

    The loss is logistic times `scale`. A huge one keeps that fit going until the step limit.
    """
    import jax
    import jax.numpy as jnp

    warnings.simplefilter("ignore", RuntimeWarning)

    X, y = table(700, 8)

    def loss(margin: Any) -> Any:
        return scale * jax.nn.softplus(-margin)

    def noise(spoil: bool) -> Callable[..., Any]:
        def flip(key: Any, X: Any, y: Any, rate: Any) -> tuple[Any, Any]:
            noisy = jnp.where(jax.random.uniform(key, y.shape, jnp.float32) < rate, -y, y)
            return X, jnp.where(spoil & (rate == 0), jnp.sign(X[:, 0]), noisy)

        return flip

    rates = np.append(0, np.linspace(0.01, 0.3, 999))
    options: dict[str, Any] = {"rates": rates, "models": loss, "alpha": 0, "repeats": 1}
    runs = [partial(jn.sweep, (X, y), noise=noise(spoil), **options) for spoil in (False, True)]
    _, results = (run() for run in runs)
    # In turns, since the machine's speed drifts by more than the difference.
    seconds = np.min([[best_of(run, 0.5) for run in runs] for _ in range(8)], 0)
    failed = results[results.status != "converged"]
    print(
        f"{len(failed)} {failed.status.iloc[0]} fit of {len(results)} ({failed.steps.max()} steps, "
        f"against {results.steps.median():.0f}): {seconds[1] / seconds[0] - 1:+.1%} time"
    )


def main() -> None:
    for kind, sizes in (("repeats", ("300", "3000")), ("points", ("10", "100"))):
        small, large = (measure(__spec__.name, kind, size) for size in sizes)
        print(
            f"10 times the {kind}: {large.warm / small.warm:.1f} times the time, "
            f"{small.megabytes:.0f} MB then {large.megabytes:.0f} MB",
            flush=True,
        )
    for kind in ("26 classes", "100 classes"):
        small, large = (measure(__spec__.name, kind, repeats) for repeats in ("16", "160"))
        print(
            f"{kind}, 10 times the repeats: {small.megabytes:.0f} MB then {large.megabytes:.0f} MB",
            flush=True,
        )
    for kind, shape in SHAPES.items():
        ours = measure(__spec__.name, kind, "ours")
        for solver in ("lbfgs", "newton-cg"):
            peer = measure(__spec__.name, kind, solver)
            print(
                f"{shape[0]:,} x {shape[1]:,}: {ours.warm:.2f} s and {ours.megabytes:.0f} MB; "
                f"{solver} {peer.warm:.2f} s ({peer.warm / ours.warm:.2f}x); "
                f"objective gap {ours.result / peer.result - 1:+.0e}",
                flush=True,
            )
    hopeless(1)
    hopeless(1e100)


if __name__ == "__main__":
    main()
