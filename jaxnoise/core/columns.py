"""Columns of a study's table that several layers name."""

METRICS = ("accuracy", "balanced_accuracy", "auc", "log_loss")
FOLD_METRICS = ("accuracy", "balanced_accuracy", "log_loss")  # those of a comparison
OF_TRAINING = ("train_accuracy", "memorized")  # only a history has these
PENALTIES = ("alpha", "beta")
# A fit with one of these in `status` has no minimum to stand on, and so no score.
UNSCORED = ("unbounded", "uncorrectable", "diverged", "non-finite", "invalid-input")


def fold_column(metric: str, fold: int) -> str:
    """The column of a comparison that holds this metric in this fold."""
    return f"fold_{fold}" if metric == "accuracy" else f"{metric}_fold{fold}"
