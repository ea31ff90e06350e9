"""Batches of fits: a noise corrupts rows, a learner fits them, and held-out rows score it."""
