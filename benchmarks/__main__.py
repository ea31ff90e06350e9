"""Time whole processes and then warm workloads, and check that all sides reach the same answer.

Run it on an idle machine: `python -m benchmarks [--quick] [--release] [WORKLOAD ...]`. jaxnoise
uses JAX's default device, whatever it is, and the peers use the processor.
"""

import argparse
import math
import subprocess
import sys
from importlib.util import find_spec

from benchmarks.timing import RELEASE, ROUNDS, measure, release_tree
from benchmarks.whole_process import WORKS, against_targets
from benchmarks.workloads import QUICK, WORKLOADS

ACCURACY_TOLERANCE = 0.005
SLOWDOWN_TOLERANCE = 0.15


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*WORKS, *WORKLOADS]
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--quick", action="store_true", help="ten minutes of the warm workloads")
    parser.add_argument(
        "--release", action="store_true", help=f"only warm times, against {RELEASE} and not peers"
    )
    arguments = parser.parse_args()
    names = arguments.names or list(
        QUICK if arguments.quick else WORKLOADS if arguments.release else known
    )
    if unknown := set(names) - set(known):
        parser.error(f"no workload named {min(unknown)}")
    if "liblinear-semeion" in names and not (arguments.release or find_spec("liblinear")):
        names.remove("liblinear-semeion")
        print('Leaving out liblinear-semeion, which needs: pip install ".[liblinear]"')
    if "embeddings" in names and not find_spec("cleanlab"):
        names.remove("embeddings")
        print('Leaving out embeddings, which needs: pip install ".[benchmark]"')

    # Asked in a process of its own, since this one would keep an accelerator's memory.
    ask = "import jax; print('Device:', jax.devices()[0].device_kind)"
    subprocess.run([sys.executable, "-c", ask], check=True)
    passed = True
    if whole := [name for name in names if name in WORKS]:
        print()
        passed &= against_targets(whole)
    if warm := [name for name in names if name in WORKLOADS]:
        print()
        passed &= against_release(warm) if arguments.release else against_peers(warm)
    return 0 if passed else 1


def against_release(names: list[str]) -> bool:
    """Whether every workload, once warm, keeps up with the release."""
    print(f"| workload | ours, s | {RELEASE}, s | change in time |\n" + "|---" * 4 + "|")
    kept_up = True
    with release_tree() as tree:
        for name in names:
            ours = release = math.inf
            # Drift alone can pass the tolerance, so a workload that seems slower is timed again.
            for _ in range(ROUNDS):
                ours = min(ours, measure("benchmarks.workloads", name).warm)
                release = min(release, measure("benchmarks.workloads", name, tree=tree).warm)
                slower = ours / release - 1 > SLOWDOWN_TOLERANCE
                if not slower:
                    break
            kept_up &= not slower
            print(
                f"| {name} | {ours:.3g} | {release:.3g} "
                f"| {ours / release - 1:+.0%}{' SLOWER' if slower else ''} |",
                flush=True,
            )
    return kept_up


def against_peers(names: list[str]) -> bool:
    """Whether every workload reaches the same answer as its peers."""
    print(
        "| workload | peer | ours, s | peer, s | warm | target | cold, s | peer cold, s | cold "
        "| MB | peer MB | accuracy gap | objective gap |"
    )
    print("|---" * 13 + "|")
    agreed = True
    for name in names:
        workload = WORKLOADS[name]
        ours = measure("benchmarks.workloads", name)
        for peer_name in workload.peers:
            peer = measure("benchmarks.workloads", name, peer_name)
            warm = peer.warm / workload.share
            cold = peer.cold - peer.warm + warm
            accuracy, objective = workload.gaps(ours.result, peer.result)
            # A peer that stops above our objective was, if anything, let off lightly.
            same = abs(accuracy) <= ACCURACY_TOLERANCE and objective <= workload.tolerance
            agreed &= same
            print(
                f"| {name} | {peer_name} | {ours.warm:.3g} | {warm:.3g} | {warm / ours.warm:.1f}x "
                f"| {workload.target:g}x | {ours.cold:.1f} | {cold:.1f} | {cold / ours.cold:.2f}x "
                f"| {ours.megabytes:.0f} | {peer.megabytes:.0f} | {accuracy:+.4f} "
                f"| {objective:+.0e}{'' if same else ' DISAGREE'} |",
                flush=True,
            )
    return agreed


if __name__ == "__main__":
    sys.exit(main())
