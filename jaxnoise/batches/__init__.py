"""The rows of a batch of fits: splits, draws, corruption and scoring."""
