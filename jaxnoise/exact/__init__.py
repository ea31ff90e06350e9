"""Finite populations: exact risk, risk surfaces, and verdicts on robustness."""
