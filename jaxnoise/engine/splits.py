"""Random streams, splits and folds.

`groups` gives each row's group, such as its patient, as an integer. A group is never divided.
"""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """Draws that depend on what they are for, never on a position in a grid or a chunk."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *counters])


def fit_seed(seed: int, repeat: int) -> np.ndarray:
    """A repeat's seed for a network's start and batches, or for a kernel's features."""
    return np.random.SeedSequence([seed, zlib.crc32(b"fit"), repeat]).generate_state(2)


def shuffle(rng: np.random.Generator, y: np.ndarray, stratify: bool) -> np.ndarray:
    """A random order of the rows. Stratified, every stretch of it has the classes' proportions."""
    order = rng.permutation(len(y))
    if not stratify:
        return order
    _, sizes = np.unique(y, return_counts=True)
    place = np.empty(len(y))  # how far through its class each row is
    place[np.argsort(y[order], kind="stable")] = np.concatenate(
        [(np.arange(size) + 0.5) / size for size in sizes]
    )
    return order[np.argsort(place, kind="stable")]


def split(
    rng: np.random.Generator,
    y: np.ndarray,
    test_rows: int,
    stratify: bool,
    groups: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the training rows and of the test rows, of which there may be none.

    The training rows are shuffled, so that their first n are a training set of any smaller size.
    With groups, the two counts vary from draw to draw. Each class is on both sides if it can be.
    """
    if groups is None or not test_rows:
        order = shuffle(rng, y, stratify)
        return order[: len(y) - test_rows], order[len(y) - test_rows :]
    group, counts = _class_counts(rng, y, groups, 2, "a split into training and test rows")
    sizes = counts if stratify else counts.sum(1, keepdims=True)
    taken = _groups_adding_up(sizes, sizes.sum(0) * test_rows / len(y))
    held = _with_every_class(taken, counts, test_rows / len(y))[group]
    train = np.flatnonzero(~held)
    return train[shuffle(rng, y[train], stratify)], np.flatnonzero(held)


def stratified_folds(
    rng: np.random.Generator, y: np.ndarray, folds: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Folds differ by at most one in size, and in each class's count.

    With groups they are as even as a greedy packing makes them, and none is empty.
    """
    if groups is not None:
        group, counts = _class_counts(rng, y, groups, folds, f"{folds} folds")
        return _packed(rng, counts, folds)[group]
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    assigned = np.empty(len(y), np.int32)
    assigned[order] = np.arange(len(y)) % folds
    return assigned


def inner_folds(
    rng: np.random.Generator,
    y: np.ndarray,
    train: np.ndarray,
    folds: int,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Stratified folds of the rows where `train` holds, and -1 elsewhere.

    A few groups fill only the first folds. A single one must be divided.
    """
    if groups is not None:
        found = len(np.unique(groups[train]))
        folds, groups = (min(folds, found), groups[train]) if found > 1 else (folds, None)
    assigned = np.full(len(y), -1, np.int32)
    assigned[train] = stratified_folds(rng, y[train], folds, groups)
    return assigned


def _class_counts(
    rng: np.random.Generator, y: np.ndarray, groups: np.ndarray, least: int, purpose: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered in a random order, and the counts of rows, (groups, classes)."""
    names, group = np.unique(groups, return_inverse=True)
    if len(names) < least:
        raise ValueError(
            f"Too few groups for {purpose}: that takes {least}, and the rows are in {len(names)}."
        )
    group = rng.permutation(len(names))[group]
    members = [np.bincount(group[y == label], minlength=len(names)) for label in np.unique(y)]
    return group, np.column_stack(members)


def _groups_adding_up(counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Take groups in order while any brings the total nearer `wanted`; never none, nor all.

    The very nearest set of groups would often be the same one in every repeat.
    """
    taken = np.zeros(len(counts), bool)
    while True:
        lacking = wanted - counts[taken].sum(0)
        helpful = np.flatnonzero(~taken & (((lacking - counts) ** 2).sum(1) < (lacking**2).sum()))
        if not len(helpful):
            break
        with_room = (counts[helpful].cumsum(0) <= np.maximum(lacking, 0)).all(1).sum()
        taken[helpful[: max(with_room, 1)]] = True
    if taken.all() or not taken.any():
        taken[counts.sum(1).argmin()] ^= True
    return taken


def _with_every_class(taken: np.ndarray, counts: np.ndarray, share: float) -> np.ndarray:
    """The test groups, after a group has moved to each side that lacks a class.

    Training comes first. The test side claims only classes of which its `share` is a row or more.
    """
    held, has = taken.copy(), counts > 0
    for members in has.T:
        if held[members].all():
            held[members.argmax()] = False
    for members in has.T[counts.sum(0) * share >= 1]:
        if not held[members].any():
            last_of_a_class = has[:, has[~held].sum(0) == 1].any(1)
            held[np.flatnonzero(members & ~last_of_a_class)[:1]] = True
    return held if held.any() else taken


def _packed(rng: np.random.Generator, counts: np.ndarray, folds: int) -> np.ndarray:
    """Each group's fold: the one that has least of what the group brings, in classes and rows."""
    sizes = counts.sum(1)
    shares = np.column_stack([counts / counts.sum(0), sizes / sizes.sum()])
    filled = np.zeros((folds, shares.shape[1]))
    assigned = np.empty(len(counts), np.int32)
    # Large groups go first, but only roughly, or every repeat would have the same folds.
    for group in np.argsort(-shares.max(1) * rng.uniform(0.25, 1, len(counts))):
        assigned[group] = fold = (filled @ shares[group]).argmin()
        filled[fold] += shares[group]
    # A fold that held all of a class would be trained without it.
    for members in (np.flatnonzero(column) for column in counts.T):
        if len(members) > 1 and np.ptp(assigned[members]) == 0:
            smallest = members[sizes[members].argmin()]
            assigned[smallest] = (assigned[smallest] + 1) % folds
    return assigned


def positions(members: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each row of `members` holds, padded to `length`, and which of those are real."""
    real = np.arange(length) < members.sum(1, keepdims=True)
    index = np.zeros(real.shape, np.int32)
    index[real] = np.nonzero(members)[1]
    return index, real
