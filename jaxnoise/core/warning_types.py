"""The kinds of warning that a study gives."""


class FitWarning(RuntimeWarning):
    """Some fits did not converge, lack a score, or predict one class. They stay in the table."""


class LeakWarning(UserWarning):
    """Held-out scores may be too high, for a reason that the data set's `leaks` give."""
