"""Whether a loss is robust to a noise. These run on the host, in float64."""
