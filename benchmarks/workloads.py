"""Each workload through the public interface, beside its peers."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import jaxnoise as jn
from benchmarks import many_classes, network_peers, peers, surface
from benchmarks.timing import by_rows

SEVEN_RATES = (0, 0.1, 0.2, 0.3, 0.35, 0.4, 0.45)
FIVE_RATES = (0, 0.1, 0.2, 0.3, 0.4)
ASYMMETRIC = tuple(f"asym-{family}" for family in peers.FAMILIES)
SOLVERS = ("newton-cholesky", "lbfgs")
FIGURE_5_SIZES = (200, 500, 1000, 2000, 3000)
FIGURE_5_NOISES = {
    f"boundary-{family}:lam={lam}": (family, lam)
    for lam in (1, 0.3)
    for family in ("gaussian", "laplace")
}


class Workload(NamedTuple):
    target: float  # the warm ratio aimed at
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    gaps: Callable[
        [Any, np.ndarray], tuple[float, float]
    ]  # ours less the peer's: accuracy, relative objective
    share: float = 1.0  # of the fits that the peers are timed on
    tolerance: float = 1e-3  # on the objective


def grid_gaps(table: Any, peer: np.ndarray) -> tuple[float, float]:
    """Compare at the point that jaxnoise chose in each repeat that the peer ran."""
    table = table[table["repeat"] < len(peer)]
    alpha, beta = (
        np.abs(peers.GRID - table[[name]].fillna(peers.GRID[0]).to_numpy()).argmin(1)
        for name in ("alpha", "beta")
    )
    theirs = peer[table["repeat"], table["model"].factorize()[0], alpha, beta]
    return (table.accuracy - theirs[:, 0]).mean(), (table.objective / theirs[:, 1] - 1).mean()


def sweep_gaps(table: Any, peer: np.ndarray) -> tuple[float, float]:
    table = table[table["repeat"] < len(peer)]
    return table.accuracy.mean() - peer[:, 0].mean(), table.objective.mean() / peer[:, 1].mean() - 1


def surface_gaps(ours: np.ndarray, peer: np.ndarray) -> tuple[float, float]:
    return 0.0, float(np.abs(ours - peer).max())


def grid(name: str, models: tuple[str, ...], penalize_intercept: bool = True) -> Callable[[], Any]:
    return lambda: jn.compare(
        name,
        **by_rows(),
        models=models,
        protocol="best-of-grid",
        penalize_intercept=penalize_intercept,
    )


def sweep(name: str, **options: Any) -> Callable[[], Any]:
    return lambda: jn.sweep(name, metrics="accuracy", **by_rows(), **options)


def logistic(name: str, target: float) -> Workload:
    searches = {
        f"LogisticRegressionCV, {s}": partial(peers.logistic_cv, name, s, 10) for s in SOLVERS
    }
    # The peer scales once for all folds, which shifts the penalty a little.
    return Workload(
        target, grid(name, ("logistic",), False), dict(searches), grid_gaps, tolerance=1e-2
    )


def asymmetric(name: str) -> Workload:
    loop = partial(peers.asymmetric_grid, name, 1)
    return Workload(30, grid(name, ASYMMETRIC), {"SciPy L-BFGS-B": loop}, grid_gaps, share=0.1)


def svms(name: str) -> Workload:
    both = ("hinge", "squared-hinge")
    return Workload(
        5,
        grid(name, both),
        {"LinearSVC": partial(peers.liblinear, name, both, 1)},
        grid_gaps,
        share=0.1,
    )


def sy_de(name: str, intercept: bool, target: float) -> Workload:
    ours = sweep(name, noise="sy-de", rates=FIVE_RATES, repeats=200, fit_intercept=intercept)
    loops: dict[str, Callable[[], Any]] = {
        f"Ridge and LogisticRegression, {s}": partial(
            peers.sweep_loop, name, partial(peers.sy_de_both, s, intercept), FIVE_RATES, 200
        )
        for s in SOLVERS
    }
    return Workload(target, ours, loops, sweep_gaps)


def asy_in(precision: str) -> Workload:
    options = {"noise": "asy-in", "rates": SEVEN_RATES, "models": "logistic"}
    loops: dict[str, Callable[[], Any]] = {
        f"LogisticRegression, {s}": partial(
            peers.sweep_loop, "kr-vs-kp", partial(peers.asy_in_logistic, s), SEVEN_RATES, 100
        )
        for s in SOLVERS
    }
    return Workload(3.5, sweep("kr-vs-kp", **options, precision=precision), loops, sweep_gaps)


def figure_5(precision: str) -> Workload:
    ours = sweep(
        "square",
        noise=list(FIGURE_5_NOISES),
        models=peers.FAMILIES + ASYMMETRIC,
        train_size=FIGURE_5_SIZES,
        alpha=0,
        beta=0,
        precision=precision,
    )
    loop = partial(peers.figure_5, FIGURE_5_NOISES, FIGURE_5_SIZES, 10)
    return Workload(6, ours, {"SciPy L-BFGS-B": loop}, sweep_gaps, share=0.1)


def networks(name: str) -> Workload:
    """The starts and the batches differ, so only the accuracy can be compared."""
    ours = sweep(name, models="mlp", rates=0, repeats=network_peers.FITS)
    loop = partial(network_peers.loop, name, network_peers.scikit_learn)
    return Workload(
        15,
        ours,
        {"MLPClassifier": loop},
        lambda table, peer: (table.accuracy.mean() - peer.mean(), 0),
    )


def softmax(name: str, repeats: int, precision: str, tol: float | None = None) -> Workload:
    """The peers keep their default tolerance, which stops them above where `tol=1e-6` ends."""
    ours = sweep(
        name, rates=FIVE_RATES, models="logistic", repeats=repeats, precision=precision, tol=tol
    )
    loops: dict[str, Callable[[], Any]] = {
        f"LogisticRegression, {s}": partial(
            many_classes.sweep_loop, name, s, precision, FIVE_RATES, repeats
        )
        for s in many_classes.SOLVERS
    }
    return Workload(5, ours, loops, sweep_gaps)


WORKLOADS = {
    "sweep-wdbc": sy_de("wdbc", True, 12),
    "sweep-kr-vs-kp": sy_de("kr-vs-kp", False, 10),
    "logistic-pima": logistic("pima", 50),
    "logistic-spambase": logistic("spambase", 10),
    "logistic-semeion": logistic("semeion-46", 5),
    "liblinear-semeion": Workload(
        5,
        grid("semeion-46", ("logistic",)),
        {"LIBLINEAR": partial(peers.liblinear_logistic, "semeion-46", 10)},
        grid_gaps,
    ),
    "asymmetric-pima": asymmetric("pima"),
    "asymmetric-wine-red": asymmetric("wine-red"),
    "svms-pima": svms("pima"),
    "svms-spambase": svms("spambase"),
    "figure-5": figure_5("float64"),
    "figure-5-float32": figure_5("float32"),
    "sy-de-squared": Workload(
        1,
        sweep(
            "kr-vs-kp",
            noise="sy-de",
            rates=SEVEN_RATES,
            models="squared",
            repeats=1000,
            fit_intercept=False,
        ),
        {
            name: partial(peers.sweep_loop, "kr-vs-kp", fits, SEVEN_RATES, 1000)
            for name, fits in (
                ("NumPy normal equations", peers.normal_equations),
                ("NumPy, one XᵀX a repeat", peers.shared_normal_equations),
            )
        },
        sweep_gaps,
    ),
    "asy-in-logistic": asy_in("float64"),
    "asy-in-float32": asy_in("float32"),
    "mlp-wdbc": networks("wdbc"),
    "mlp-digits": networks("digits"),
    "softmax-digits": softmax("digits", 32, "float64"),
    "softmax-digits-tol": softmax("digits", 32, "float64", tol=1e-6),
    "softmax-digits-float32": softmax("digits", 32, "float32"),
    "softmax-letter": softmax("letter", 8, "float64"),
    "softmax-letter-tol": softmax("letter", 8, "float64", tol=1e-6),
    "softmax-letter-float32": softmax("letter", 8, "float32"),
    "surface": Workload(10, surface.ours, {"NumPy": surface.peer}, surface_gaps, tolerance=1e-6),
}

# One of each kind of program. With their peers they take under ten minutes on two cores.
QUICK = (
    *("sweep-wdbc", "sweep-kr-vs-kp", "sy-de-squared", "asy-in-logistic", "figure-5"),
    *("logistic-spambase", "asymmetric-pima", "surface"),
)


def pick(name: str, peer: str = "") -> Callable[[], Any]:
    return WORKLOADS[name].peers[peer] if peer else WORKLOADS[name].ours
