"""What a user waits for: whole processes with default options, beside the release and the peers.

A first run has an empty cache folder, and a later run reuses it. A ratio is the other side's time
over ours. A wrong answer fails the benchmark; a missed target is only marked, since times drift.
"""

import json
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from benchmarks import study_loop
from benchmarks.peers import as_dataset
from benchmarks.timing import RELEASE, ROOT, ROUNDS, python, release_tree

OURS, PEER = "ours", "peer"
FIRST, LATER = "first", "later"
LONG_SECONDS = 60  # a round that takes longer is not repeated
ACCURACY_TOLERANCE = 0.003
OUT = "<out>"  # in a command, stands for a folder that does not exist yet

Scores = dict[str, float]


class Run(NamedTuple):
    seconds: float
    printed: str

    @property
    def scores(self) -> Scores:
        return json.loads(self.printed.splitlines()[-1])


class Target(NamedTuple):
    run: str
    against: str
    ratio: float


class Work(NamedTuple):
    command: Sequence[str]  # Python's arguments, for us and for the release
    targets: Sequence[Target]
    data: Sequence[str] = ()  # the named sets that it reads
    peer: Sequence[str] = ()
    score: str = ""  # what its commands print on their last line, if that is `Scores` as JSON
    # Given one of our scores, and every side's. Without it the scores are only printed.
    is_right: Callable[[float, Scores], bool] | None = None


def printing(module: str, scores: str) -> list[str]:
    return ["-c", f"import json, {module}; print(json.dumps({scores}))"]


def sweep(data: list[str], targets: Sequence[Target], **options: Any) -> Work:
    table = f"jaxnoise.sweep({data}, **{options}, **benchmarks.timing.by_rows())"
    means = f"{table}.groupby('model', sort=False).accuracy.mean()"
    return Work(
        printing("jaxnoise, benchmarks.timing", f"{means}.to_dict()"),
        targets,
        data,
        score="mean accuracy",
    )


def as_in_release(ours: float, sides: Scores) -> bool:
    return abs(ours - sides[RELEASE]) <= ACCURACY_TOLERANCE


WORKS = {
    "study": sweep(
        list(study_loop.DATA),
        [Target(FIRST, RELEASE, 3.5), Target(FIRST, PEER, 1.2), Target(LATER, PEER, 2.5)],
        noise=list(study_loop.NOISES),
        rates=list(study_loop.RATES),
        models=list(study_loop.MODELS),
        tune=True,
        repeats=study_loop.REPEATS,
    )._replace(
        peer=printing("benchmarks.study_loop as loop", "loop.mean_accuracies()"),
        is_right=as_in_release,
    ),
    "short-sweep": sweep(
        ["wdbc"],
        [Target(FIRST, RELEASE, 1.4), Target(LATER, RELEASE, 3)],
        noise="uniform",
        models="logistic",
        repeats=20,
    )._replace(is_right=as_in_release),
    "demo": Work(
        ["-m", "jaxnoise", "sweep", "--out", OUT],
        [Target(FIRST, RELEASE, 1.2), Target(LATER, RELEASE, 1.3)],
    ),
    "many-classes": sweep(
        ["iris", "leaves6", "segmentation"],
        [Target(FIRST, RELEASE, 2)],
        noise=["uniform", "pair-flip", "instance"],
        rates=[0.2, 0.4],
        models=["logistic", "gce", "mlp"],
        tune=True,
        repeats=2,
        # The draws of `instance` noise and the default network are not the release's.
    )._replace(is_right=lambda ours, sides: ours >= sides[RELEASE] - 0.02),
    "embeddings": Work(
        printing("benchmarks.embeddings as work", "{'ranking': float(work.ours())}"),
        [Target(FIRST, PEER, 1 / 2.5)],
        peer=printing("benchmarks.embeddings as work", "{'ranking': float(work.peer())}"),
        score="average precision",
        is_right=lambda ours, sides: ours >= sides[PEER],
    ),
}


def shared_files(works: Sequence[Work], data_folder: Path) -> dict[str, str]:
    """Variables that keep downloads and Matplotlib's list of fonts out of the timings.

    Both usually lie in the user's cache folder, which the timed processes do not see.
    """
    import matplotlib.font_manager  # which makes the list

    for work in works:
        for name in work.data:
            as_dataset(name)
    for source in (os.environ.get("JAXNOISE_DATA"), platformdirs.user_cache_dir("jaxnoise")):
        folder = Path(source).expanduser().resolve() if source else None
        if folder and folder.is_dir():
            shutil.copytree(folder, data_folder, copy_function=_link, dirs_exist_ok=True)
    return {"JAXNOISE_DATA": str(data_folder), "MPLCONFIGDIR": matplotlib.get_cachedir()}


def _link(source: str, link: str) -> None:
    if not Path(link).is_symlink():
        Path(link).symlink_to(source)


def timed(tree: Path, command: Sequence[str], variables: dict[str, str]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [str(Path(folder, "out")) if word == OUT else word for word in command]
        start = time.perf_counter()
        printed = python(tree, arguments, variables)
        return Run(time.perf_counter() - start, printed)


def shortest_runs(
    work: Work, release: Path, variables: dict[str, str]
) -> dict[str, dict[str, Run]]:
    """By side, and then by first or later. A peer keeps no cache, and so has only a first run."""
    sides = {OURS: (ROOT, work.command), RELEASE: (release, work.command), PEER: (ROOT, work.peer)}
    runs: dict[str, dict[str, list[Run]]] = {OURS: {FIRST: []}}
    for target in work.targets:
        runs[OURS][target.run] = []
        runs.setdefault(target.against, {FIRST: []})[_their_run(target)] = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for side, kinds in runs.items():
            with tempfile.TemporaryDirectory() as cache:
                for found in kinds.values():
                    found.append(timed(*sides[side], variables | {"XDG_CACHE_HOME": cache}))
        if time.perf_counter() - start > LONG_SECONDS:
            break
    return {side: {kind: min(found) for kind, found in runs[side].items()} for side in runs}


def _their_run(target: Target) -> str:
    return FIRST if target.against == PEER else target.run


def print_times(name: str, work: Work, runs: dict[str, dict[str, Run]]) -> None:
    for target in work.targets:
        ours = runs[OURS][target.run].seconds
        theirs = runs[target.against][_their_run(target)].seconds
        print(
            f"| {name} | {target.run} | {target.against} | {ours:.1f} | {theirs:.1f} "
            f"| {theirs / ours:.2f}x | {target.ratio:g}x "
            f"| {'yes' if theirs / ours >= target.ratio else 'no'} |",
            flush=True,
        )


def check_scores(name: str, work: Work, runs: dict[str, dict[str, Run]]) -> bool:
    """Print them, and tell whether ours are right in a later run as well as in the first."""
    scores = {side: kinds[FIRST].scores for side, kinds in runs.items()}
    print(f"\n| {name}: {work.score} | {' | '.join(scores)} |\n{'|---' * (1 + len(scores))}|")
    right, gaps = True, defaultdict(list)
    for key in scores[OURS]:
        sides = {side: found[key] for side, found in scores.items()}
        print(f"| {key} | {' | '.join(f'{score:.4f}' for score in sides.values())} |")
        for ours in (run.scores[key] for run in runs[OURS].values()):
            right &= work.is_right is None or work.is_right(ours, sides)
            for side in sides.keys() - {OURS}:
                gaps[side].append(ours - sides[side])
    largest = (f"{max(gaps[side], key=abs):+.4f} from {side}" for side in sorted(gaps))
    print(f"\nLargest gap: {', '.join(largest)}.{'' if right else ' WRONG ANSWER'}")
    return right


def against_targets(names: Sequence[str]) -> bool:
    """Print the times and then the scores, and tell whether every answer is right."""
    scored = []
    with release_tree() as release, tempfile.TemporaryDirectory() as data_folder:
        variables = shared_files([WORKS[name] for name in names], Path(data_folder))
        print("| work | run | against | ours, s | theirs, s | ratio | target | met |")
        print("|---" * 8 + "|")
        for name in names:
            work = WORKS[name]
            runs = shortest_runs(work, release, variables)
            print_times(name, work, runs)
            if work.score:
                scored.append((name, work, runs))
    verdicts = [check_scores(*one) for one in scored]
    return all(verdicts)
