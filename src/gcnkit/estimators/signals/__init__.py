"""Classifying many signals on one graph."""
