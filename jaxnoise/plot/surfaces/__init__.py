"""Risk surfaces, as a matplotlib figure and as a page that turns."""
