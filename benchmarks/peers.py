"""The loops that people would write without jaxnoise, each given its best.

They run on every core, with warm starts and analytic gradients, on the same folds, splits and
draws as jaxnoise. None imports JAX.
"""

import importlib
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

GRID = 2.0 ** np.arange(15, -6, -2)
FAMILIES = ("logistic", "probit", "gaussian", "laplace")


class Later(NamedTuple):
    """Numbers that only the check needs, so that the peer is not timed computing them."""

    compute: Callable[[], np.ndarray]


def as_dataset(name: str) -> Any:
    """Imported late, so that the workers do not wait for pandas."""
    from jaxnoise.datasets import load

    return load(name)


def splits() -> ModuleType:
    """jaxnoise's own. Imported late, since the release is timed from these files and lacks it."""
    return importlib.import_module("jaxnoise.engine.splits")


def parallel(function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> np.ndarray:
    from joblib import Parallel, delayed

    return np.array(Parallel(n_jobs=-1)(delayed(function)(*job) for job in jobs))


def test_masks(y: np.ndarray, repeats: int) -> list[np.ndarray]:
    folds = (
        splits().stratified_folds(splits().stream(0, "folds", r), y, 10) for r in range(repeats)
    )
    return [assigned == fold for assigned in folds for fold in range(10)]


def standardised(X: np.ndarray, binary: np.ndarray, train: Any) -> np.ndarray:
    return np.where(binary, X, (X - X[train].mean(0)) / np.maximum(X[train].std(0), 1e-12))


def by_repeat(folds: np.ndarray) -> np.ndarray:
    """(fold, ...) to the mean of each repeat's ten."""
    return folds.reshape(-1, 10, *folds.shape[1:]).mean(1)


def logistic_cv(name: str, solver: str, repeats: int) -> Later:
    """(repeat, model, α, β, accuracy and objective). Scaling only once is in its favour."""
    from sklearn.linear_model import LogisticRegressionCV

    data = as_dataset(name)
    X, y = standardised(data.X, data.binary, slice(None)), data.y
    masks = test_masks(y, repeats)
    cv = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in masks]
    renamed = "alphas" in LogisticRegressionCV().get_params()  # in scikit-learn 1.10
    grid = {"alphas": GRID} if renamed else {"Cs": 1 / GRID}
    search = LogisticRegressionCV(
        **grid, cv=cv, scoring="accuracy", solver=solver, n_jobs=-1, max_iter=2000, refit=False
    )
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        search.fit(X, y)
    paths, scores = (
        next(iter(a.values())) if isinstance(a, dict) else a
        for a in (search.coefs_paths_, search.scores_)
    )
    paths, scores = paths.reshape(len(cv), len(GRID), -1), scores.reshape(len(cv), len(GRID))

    def objectives() -> np.ndarray:
        margins = y * (paths[..., :-1] @ X.T + paths[..., -1:])
        losses = (np.logaddexp(0, -margins) * ~np.array(masks)[:, None]).sum(-1)
        return losses + GRID / 2 * (paths[..., :-1] ** 2).sum(-1)

    return Later(lambda: by_repeat(np.stack([scores, objectives()], -1))[:, None, :, None])


def _over_folds(
    function: Callable[..., Any], name: str, repeats: int, *settings: Any
) -> np.ndarray:
    data = as_dataset(name)
    jobs = ((data.X, data.y, data.binary, test, *settings) for test in test_masks(data.y, repeats))
    return by_repeat(parallel(function, jobs))


def liblinear(name: str, losses: tuple[str, ...], repeats: int) -> np.ndarray:
    return _over_folds(_liblinear_fold, name, repeats, losses)


def _liblinear_fold(
    X: np.ndarray, y: np.ndarray, binary: np.ndarray, test: np.ndarray, losses: tuple[str, ...]
) -> np.ndarray:
    from sklearn.svm import LinearSVC

    X = standardised(X, binary, ~test)
    train, labels = X[~test], y[~test]
    # 0.1 is LIBLINEAR's own default for the dual hinge problem; scikit-learn's is far slower.
    solvers: dict[str, tuple[Any, Callable[[np.ndarray], np.ndarray]]] = {
        "hinge": (
            LinearSVC(loss="hinge", tol=0.1, max_iter=10**7, random_state=0),
            lambda m: np.maximum(0, 1 - m),
        ),
        "squared-hinge": (LinearSVC(dual=False), lambda m: np.maximum(0, 1 - m) ** 2),
    }
    results = np.empty((len(losses), len(GRID), 1, 2))
    for i, (solver, loss) in enumerate(map(solvers.__getitem__, losses)):
        for j, alpha in enumerate(GRID):
            solver.C = 1 / alpha
            w, b = solver.fit(train, labels).coef_[0], solver.intercept_[0]
            margins = y * (X @ w + b)
            results[i, j] = (
                (margins[test] > 0).mean(),
                loss(margins[~test]).sum() + alpha / 2 * (w @ w + b * b),
            )
    return results


def liblinear_logistic(name: str, repeats: int) -> np.ndarray:
    """By its authors' package, which is faster than the copy that scikit-learn is retiring."""
    return _over_folds(_liblinear_logistic_fold, name, repeats)


def _liblinear_logistic_fold(
    X: np.ndarray, y: np.ndarray, binary: np.ndarray, test: np.ndarray
) -> np.ndarray:
    from liblinear.liblinearutil import parameter, problem, train
    from scipy.sparse import csr_matrix

    X = standardised(X, binary, ~test)
    rows, results = problem(y[~test], csr_matrix(X[~test])), np.empty((1, len(GRID), 1, 2))
    for j, alpha in enumerate(GRID):
        model = train(rows, parameter(f"-s 0 -B 1 -e 0.0001 -q -c {1 / alpha}"))
        w, b = map(np.asarray, model.get_decfun())
        margins = y * model.get_labels()[0] * (X @ w + b)
        loss = np.logaddexp(0, -margins[~test]).sum()
        results[0, j] = (margins[test] > 0).mean(), loss + alpha / 2 * (w @ w + b * b)
    return results


def _loss_and_slope(family: str, m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if family == "probit":
        from scipy.special import log_ndtr

        log_p = log_ndtr(m)
        return -log_p, np.exp(-0.5 * m * m - log_p) / -np.sqrt(2 * np.pi)
    a, wrong = np.abs(m), m < 0
    if family == "logistic":
        e = np.exp(-a)
        return np.log1p(e) + a * wrong, -np.where(wrong, 1, e) / (1 + e)
    exponent, hazard = (a * a, 2 * a) if family == "gaussian" else (a, 1.0)
    q = 0.5 * np.exp(-exponent)
    return np.where(wrong, exponent + np.log(2), -np.log1p(-q)), -hazard * np.where(
        wrong, 1, q / (1 - q)
    )


def _symmetric(
    w: np.ndarray, family: str, signed: np.ndarray, alpha: float
) -> tuple[float, np.ndarray]:
    loss, slope = _loss_and_slope(family, signed @ w)
    return loss.sum() + alpha / 2 * w @ w, slope @ signed + alpha * w


def _asymmetric(
    theta: np.ndarray, family: str, signed: np.ndarray, y: np.ndarray, alpha: float, beta: float
) -> tuple[float, np.ndarray]:
    w, lam, m = theta[:-1], np.exp(min(theta[-1], 30)), signed @ theta[:-1]
    stretched = m * y >= 0
    gain = np.where(stretched, lam, 1.0)
    loss, slope = _loss_and_slope(family, gain * m)
    slope *= gain
    value = loss.sum() + alpha / 2 * w @ w + beta * (lam - 1 - theta[-1])
    return value, np.append(slope @ signed + alpha * w, slope @ (m * stretched) + beta * (lam - 1))


def _lbfgs(function: Callable[..., Any], start: np.ndarray, *arguments: Any) -> Any:
    from scipy.optimize import minimize

    return minimize(function, start, arguments, "L-BFGS-B", jac=True, options={"ftol": 1e-7})


def asymmetric_grid(name: str, repeats: int) -> np.ndarray:
    return _over_folds(_asymmetric_fold, name, repeats)


def _asymmetric_fold(
    X: np.ndarray, y: np.ndarray, binary: np.ndarray, test: np.ndarray
) -> np.ndarray:
    rows = y[:, None] * np.column_stack([standardised(X, binary, ~test), np.ones(len(y))])
    signed, held, labels = np.asfortranarray(rows[~test]), rows[test], y[~test]
    least_squares = np.linalg.lstsq(signed, np.ones(len(signed)))[0]
    results = np.empty((len(FAMILIES), len(GRID), len(GRID), 2))
    for i, family in enumerate(FAMILIES):
        w = 0 * least_squares
        for j, alpha in enumerate(GRID):
            w = _lbfgs(
                _symmetric, least_squares if family == "gaussian" else w, family, signed, alpha
            ).x
            theta = np.append(w, 0)
            for k, beta in enumerate(GRID):
                fit = _lbfgs(_asymmetric, theta, family, signed, labels, alpha, beta)
                theta, results[i, j, k] = fit.x, ((held @ fit.x[:-1] > 0).mean(), fit.fun)
    return results


def figure_5(
    noises: dict[str, tuple[str, float]], sizes: tuple[int, ...], repeats: int
) -> np.ndarray:
    """(repeat, accuracy and objective), as means over noises, sizes and the eight models."""
    jobs = ((repeat, *noise, sizes) for repeat in range(repeats) for noise in noises.values())
    return parallel(_figure_5_repeat, jobs).reshape(repeats, -1, 2).mean(1)


def _figure_5_repeat(
    repeat: int, noise: str, lam: float, sizes: tuple[int, ...]
) -> list[tuple[float, float]]:
    def rows(purpose: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        X = splits().stream(0, purpose, repeat).uniform(-1, 1, (count, 2))
        return np.column_stack([X, np.ones(count)]), np.sign(X[:, 0] + X[:, 1])

    (A, y), (test, truth) = rows("training rows", max(sizes)), rows("test rows", 10_000)
    u = np.abs(A[:, 0] + A[:, 1]) * np.where(y > 0, lam, 1)
    draws = splits().stream(0, "noise", repeat).random(len(y), np.float32)
    y = np.where(draws < np.exp(-(u * u if noise == "gaussian" else u)) / 2, -y, y)
    held, results = truth[:, None] * test, []
    for size in sizes:
        signed = np.asfortranarray(y[:size, None] * A[:size])
        start = np.linalg.solve(signed.T @ signed, signed.sum(0))
        for family in FAMILIES:
            first = _lbfgs(_symmetric, start, family, signed, 0.0)
            second = _lbfgs(_asymmetric, np.append(first.x, 0), family, signed, y[:size], 0.0, 0.0)
            results += [((held @ fit.x[:3] > 0).mean(), fit.fun) for fit in (first, second)]
    return results


def sweep_loop(
    name: str, fits: Callable[..., Any], rates: tuple[float, ...], repeats: int
) -> np.ndarray:
    """(repeat, accuracy and objective), as means over what `fits` yields for each repeat."""
    from joblib import cpu_count

    data = as_dataset(name)
    blocks = np.array_split(np.arange(repeats), cpu_count())
    return parallel(
        _sweep_block, ((data.X, data.y, data.binary, fits, rates, b) for b in blocks)
    ).reshape(-1, 2)


def _sweep_block(
    X: np.ndarray,
    y: np.ndarray,
    binary: np.ndarray,
    fits: Callable[..., Any],
    rates: tuple[float, ...],
    repeats: np.ndarray,
) -> list[np.ndarray]:
    results = []
    for repeat in repeats:
        order = splits().stream(0, "split", repeat).permutation(len(y))
        train, test = np.split(order, [len(y) - int(np.ceil(len(y) / 5))])
        table = X if binary.all() else standardised(X, binary, train)
        held, truth = table[test], y[test]
        fitted = fits(
            table[train], y[train], train, splits().stream(0, "noise", repeat), len(y), rates
        )
        results.append(np.mean([((truth * (held @ w + b) > 0).mean(), f) for w, b, f in fitted], 0))
    return results


def _sy_de(
    train: np.ndarray, rng: np.random.Generator, rows: int, rates: tuple[float, ...]
) -> np.ndarray:
    return np.where(rng.random(rows, np.float32)[train] < np.array(rates)[:, None], -1.0, 1.0)


def normal_equations(X: np.ndarray, y: np.ndarray, *drawing: Any) -> Iterable[tuple[Any, ...]]:
    for signs in _sy_de(*drawing):
        noisy = signs[:, None] * X
        target = y @ noisy
        w = np.linalg.solve(noisy.T @ noisy + np.eye(X.shape[1]) / 2, target)
        yield w, 0, len(y) - w @ target


def shared_normal_equations(
    X: np.ndarray, y: np.ndarray, *drawing: Any
) -> Iterable[tuple[Any, ...]]:
    """An expert's version: through the origin XᵀX is the same at every rate."""
    targets = (_sy_de(*drawing) * y) @ X
    solutions = np.linalg.solve(X.T @ X + np.eye(X.shape[1]) / 2, targets.T).T
    return [(w, 0, len(y) - w @ target) for w, target in zip(solutions, targets, strict=True)]


def _logistic_path(
    tables: Iterable[np.ndarray], y: np.ndarray, solver: str, intercept: bool
) -> Iterable[tuple[Any, ...]]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        solver=solver, warm_start=True, fit_intercept=intercept, max_iter=1000
    )
    for noisy in tables:
        w, b = model.fit(noisy, y).coef_[0], model.intercept_[0]
        yield w, b, np.logaddexp(0, -y * (noisy @ w + b)).sum() + w @ w / 2


def asy_in_logistic(
    solver: str,
    X: np.ndarray,
    y: np.ndarray,
    train: np.ndarray,
    rng: np.random.Generator,
    rows: int,
    rates: tuple[float, ...],
) -> Iterable[tuple[Any, ...]]:
    draws = rng.random(X.shape, np.float32)
    return _logistic_path(
        (X * (1 - 2 * (draws < rate).view(np.int8)) for rate in rates), y, solver, True
    )


def sy_de_both(
    solver: str, intercept: bool, X: np.ndarray, y: np.ndarray, *drawing: Any
) -> Iterable[tuple[Any, ...]]:
    """Least squares and logistic regression, by scikit-learn."""
    from sklearn.linear_model import Ridge

    tables = [signs[:, None] * X for signs in _sy_de(*drawing)]
    for noisy in tables:
        ridge = Ridge(alpha=0.5, fit_intercept=intercept).fit(noisy, y)
        w, b = ridge.coef_, ridge.intercept_
        yield w, b, np.sum((y - noisy @ w - b) ** 2) + w @ w / 2
    yield from _logistic_path(tables, y, solver, intercept)
