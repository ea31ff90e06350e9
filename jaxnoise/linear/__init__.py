"""One linear model's fit: its problem, its solvers, and how it ended."""
