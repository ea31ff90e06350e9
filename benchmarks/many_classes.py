"""The scikit-learn loop for a sweep of softmax regression, on jaxnoise's own splits and draws."""

import numpy as np

from benchmarks.peers import as_dataset, parallel, splits, standardised

# newton-cholesky takes four to ten times as long as these, on digits and on letter.
SOLVERS = ("lbfgs", "newton-cg")


def sweep_loop(
    name: str, solver: str, dtype: str, rates: tuple[float, ...], repeats: int
) -> np.ndarray:
    """(repeat, accuracy and objective), as means over the rates of uniform noise."""
    from joblib import cpu_count

    data, blocks = as_dataset(name), np.array_split(np.arange(repeats), cpu_count())
    jobs = ((data.X, data.y, data.binary, solver, dtype, rates, block) for block in blocks)
    return parallel(_block, jobs).reshape(-1, 2)


def _block(
    X: np.ndarray,
    y: np.ndarray,
    binary: np.ndarray,
    solver: str,
    dtype: str,
    rates: tuple[float, ...],
    repeats: np.ndarray,
) -> list[np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    model, results = LogisticRegression(solver=solver, warm_start=True, max_iter=1000), []
    for turn, repeat in enumerate(repeats):
        order = splits().stream(0, "split", repeat).permutation(len(y))
        train, test = np.split(order, [len(y) - int(np.ceil(len(y) / 5))])
        table = standardised(X, binary, train).astype(dtype)
        rows, held = table[train], table[test]
        flip, where = splits().stream(0, "noise", repeat).random((len(y), 2), np.float32)[train].T
        other = (where * np.float32(y.max())).astype(int)
        other += other >= y[train]
        found = []
        # Up the rates and down again, so that every fit starts from a near neighbour.
        for rate in rates[:: -1 if turn % 2 else 1]:
            noisy = np.where(flip < rate, other, y[train])
            chances = model.fit(rows, noisy).predict_proba(rows)[np.arange(len(rows)), noisy]
            objective = -np.log(chances).sum(dtype=float) + (model.coef_**2).sum() / 2
            found.append(((model.predict(held) == y[test]).mean(), objective))
        results.append(np.mean(found, 0))
    return results
