"""An interval for a share, from a random sample."""

import math

_Z = 1.959964
# Wilson's lower end is too high for the smallest counts. These are Poisson's one-sided 95% limits
# for counts of 1, 2 and 3, which Brown, Cai and DasGupta (2001) put in its place.
_POISSON_LIMITS = {1: 0.0513, 2: 0.3554, 3: 0.8177}


def wilson(count: float, rows: int, population: float = math.inf) -> tuple[float, float]:
    """Wilson's 95% interval for a share of a population, of which `count` in `rows` were seen.

    Rows are drawn without replacement, so the variance has the factor (N - n) / (N - 1).
    """
    if rows >= population:
        return count / rows, count / rows
    pull = _Z**2 / rows * (1 - (rows - 1) / (population - 1))

    def lower_end(seen: float) -> float:
        share = seen / rows
        half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
        end = max(0.0, (share + pull / 2 - half) / (1 + pull)) if seen else 0.0
        return min(end, _POISSON_LIMITS.get(round(seen), math.inf) / rows)

    return lower_end(count), 1 - lower_end(rows - count)
