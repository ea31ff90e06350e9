"""How strongly the other rows speak against each label, on a scale from 0 to 1."""

import numpy as np

MAX_LANDMARKS, MAX_KERNEL_CELLS = 256, 2**25
RIDGES = 2.0 ** np.arange(-6, 10)


def doubt(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, scores: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The mean of two opinions, neither of which was fitted to the row's own group.

    One is σ(-y·score), averaged over `scores`, (repeats, rows), which are out of fold and from a
    model that allows for flips. The other is a kernel regression, which spares a row that only a
    straight boundary gets wrong.
    """
    straight = (1 - np.tanh(y * scores / 2)).mean(0) / 2
    predicted = left_out_ridge(_kernel_features(X, rng), y, groups)
    # Unequal flip rates shift every prediction alike, and this midpoint with them.
    midpoint = (predicted[y > 0].mean() + predicted[y < 0].mean()) / 2
    curved = np.clip((1 - y * (predicted - midpoint)) / 2, 0, 1)
    return (straight + curved) / 2


def doubt_among_classes(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, logs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`doubt` for labels 0..K-1, and the class that each row would be least doubted in.

    `logs` are the out-of-fold log-probabilities, (repeats, K, rows).
    """
    straight = 1 - np.exp(logs).mean(0).T
    own = y[:, None] == np.arange(logs.shape[1])
    predicted = left_out_ridge(_kernel_features(X, rng), np.where(own, 1.0, -1.0), groups)
    predicted -= (predicted.mean(0, where=own) + predicted.mean(0, where=~own)) / 2
    second, first = np.hsplit(np.sort(predicted)[:, -2:], 2)
    lead = predicted - np.where(predicted == first, second, first)  # over the best other class
    doubts = (straight + np.clip((1 - lead / 2) / 2, 0, 1)) / 2
    return doubts[own], doubts.argmin(1)


def left_out_ridge(features: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's prediction by ridge regression on the other groups, at the best ridge.

    `y` is (rows,) or (rows, targets).
    `groups` numbers each row's group from 0. The intercept is refitted too: about the overall
    means, the other groups' labels would add up to the one left out, and give it away.
    """
    features = features - features.mean(0)
    variances, axes = np.linalg.eigh(features.T @ features)
    rotated = np.column_stack([features @ axes, np.ones(len(y))])
    inverses = 1 / np.column_stack([variances + RIDGES[:, None], np.full(len(RIDGES), len(y))])
    targets = y.reshape(len(y), -1)
    residuals = targets - rotated @ (inverses[..., None] * (rotated.T @ targets))  # for each ridge
    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[by_group]]
    for size in np.unique(sizes):
        members = by_group[sizes == size].reshape(-1, size)
        # Leaving a group out turns its residuals e into (I - H)⁻¹e, where H is its block of the
        # hat matrix. With its features as QR, H = QSQᵀ, and S is small even for a large group.
        Q, R = np.linalg.qr(rotated[members])
        for residual, inverse in zip(residuals, inverses, strict=True):
            S = (R * inverse) @ R.mT
            pull = S @ (Q.mT @ residual[members])
            residual[members] += Q @ np.linalg.solve(np.eye(S.shape[1]) - S, pull)
    return y - residuals[(residuals**2).sum((1, 2)).argmin()].reshape(y.shape)


def _kernel_features(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nyström features of exp(-d²/m), where m is the median squared distance between rows."""
    count = min(len(X), MAX_LANDMARKS, max(32, MAX_KERNEL_CELLS // len(X)))
    landmarks = rng.choice(len(X), count, replace=False)
    norms = (X**2).sum(1)
    squared = norms[:, None] + norms[landmarks] - 2 * X @ X[landmarks].T
    apart = squared[landmarks][squared[landmarks] > 1e-9]
    kernel = np.exp(-squared / (np.median(apart) if len(apart) else 1))
    values, axes = np.linalg.eigh(kernel[landmarks])
    kept = values > 1e-8 * values[-1]
    return kernel @ (axes[:, kept] / np.sqrt(values[kept]))
