"""A result in, a matplotlib Figure out. Each function takes `ax=` and returns the figure."""

__all__: list[str] = []
