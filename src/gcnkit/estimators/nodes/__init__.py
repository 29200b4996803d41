"""Predicting what each node is."""
