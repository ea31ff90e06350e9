"""Sweeps, comparisons and audits: plan the cells, run them in chunks, keep the results."""
