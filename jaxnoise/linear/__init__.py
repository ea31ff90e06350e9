"""One fit, as optax steps."""
