"""The scikit-learn `classifier`, with its `denoising` of features and `relabelling` of rows."""

from jaxnoise.estimator.classifier import NoiseClassifier

NoiseClassifier.__module__ = __name__  # which pickles name, so that the files here can move

__all__ = ["NoiseClassifier"]
