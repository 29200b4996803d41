"""The objects that fit and predict: choosing a model, scoring it and saving it."""

from gcnkit.estimators.node import NodeClassifier, NodeRegressor, load

__all__ = ["NodeClassifier", "NodeRegressor", "load"]
