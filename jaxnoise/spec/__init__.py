"""Every setting of a study, declared once. Keywords, flags, specs and records follow from it.

`kinds` has the types of value, `settings` the machinery, and `reading` and `studies` the
declarations. Nothing here imports NumPy, pandas or JAX, so that `--help` answers at once.
"""
