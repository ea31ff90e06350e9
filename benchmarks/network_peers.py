"""Loops that train one network at a time, on a sweep's splits and with `mlp`'s settings.

`python -m benchmarks.network_peers` times the PyTorch loop, where that is installed.
"""

import importlib
import time
import warnings
from collections.abc import Callable

import numpy as np

from benchmarks.peers import as_dataset, parallel, splits, standardised

FITS, EPOCHS, BATCH, HIDDEN = 64, 50, 32, 64

Fit = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


def loop(name: str, fit: Fit) -> np.ndarray:
    """Each repeat's test accuracy, in float32 as ours is."""
    data = as_dataset(name)
    y = np.unique(data.y, return_inverse=True)[1]
    return parallel(_repeat, ((fit, data.X, y, data.binary, repeat) for repeat in range(FITS)))


def _repeat(fit: Fit, X: np.ndarray, y: np.ndarray, binary: np.ndarray, repeat: int) -> float:
    rng, test_rows = splits().stream(0, "split", repeat), int(np.ceil(len(y) / 5))
    train, test = splits().split(rng, y, test_rows, stratify=False)
    X = (standardised(X, binary, train) * (binary | (X[train].std(0) > 0))).astype(np.float32)
    return np.mean(fit(X[train], y[train], X[test], repeat) == y[test])


def scikit_learn(X: np.ndarray, y: np.ndarray, held: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.neural_network import MLPClassifier

    # Its penalty is divided by the batch's size, and ours by the count of rows.
    settings = {"alpha": BATCH / len(y), "batch_size": BATCH, "random_state": seed}
    network = MLPClassifier((HIDDEN,), max_iter=EPOCHS, n_iter_no_change=EPOCHS, **settings)
    with warnings.catch_warnings(action="ignore"):  # of ending at the last epoch
        return network.fit(X, y).predict(held)


def pytorch(X: np.ndarray, y: np.ndarray, held: np.ndarray, seed: int) -> np.ndarray:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    first, last = torch.nn.Linear(X.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, int(y.max()) + 1)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), last)
    penalised = {"params": [first.weight, last.weight], "weight_decay": 1 / len(y)}
    adam = torch.optim.Adam([penalised, {"params": [first.bias, last.bias]}], fused=True)
    rows, labels = torch.from_numpy(X), torch.from_numpy(y)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            adam.zero_grad()
            torch.nn.functional.cross_entropy(network(rows[batch]), labels[batch]).backward()
            adam.step()
    return network(torch.from_numpy(held)).argmax(1).numpy()


if __name__ == "__main__":
    for name in ("wdbc", "digits"):
        start = time.perf_counter()
        accuracy = loop(name, pytorch).mean()
        print(f"{name}: {time.perf_counter() - start:.1f} s, accuracy {accuracy:.4f}")
