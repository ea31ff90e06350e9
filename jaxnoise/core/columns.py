"""Columns of a study's table that several layers name."""

METRICS = ("accuracy", "balanced_accuracy", "auc", "log_loss")
FOLD_METRICS = ("accuracy", "balanced_accuracy", "log_loss")  # those of a comparison
OF_TRAINING = ("train_accuracy", "memorized")  # only a history has these
PENALTIES = ("alpha", "beta")
