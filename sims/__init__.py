"""One script for each published result. Run one with `python -m sims.NAME`."""
