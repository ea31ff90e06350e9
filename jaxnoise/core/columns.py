"""Columns of a study's table that several layers name."""

METRICS = ("accuracy", "balanced_accuracy", "auc", "log_loss")
OF_TRAINING = ("train_accuracy", "memorized")  # only a history has these
PENALTIES = ("alpha", "beta")
