"""What the statistics need to know of each metric."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Metric:
    label: str
    direction: int = 1  # +1 if more is better, and -1 if less is
    is_share: bool = True  # between 0 and 1
    counts_test_rows: bool = False  # so it moves in steps of about one row's share
    needs_both_classes: bool = False  # among the test rows


KNOWN_METRICS = {
    "accuracy": Metric(label="Test accuracy", counts_test_rows=True),
    "balanced_accuracy": Metric(
        label="Balanced test accuracy", counts_test_rows=True, needs_both_classes=True
    ),
    "auc": Metric(label="Test AUC", needs_both_classes=True),
    "log_loss": Metric(label="Test log loss", direction=-1, is_share=False),
    "train_accuracy": Metric(label="Accuracy on noisy\ntraining labels"),
    "memorized": Metric(label="Flipped rows\nmemorized", direction=-1),
}
