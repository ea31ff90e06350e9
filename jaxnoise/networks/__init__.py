"""Networks, trained by minibatches with optax. Pure."""
