"""Operators, plans and the kernels that run them. Nothing here knows of models."""
