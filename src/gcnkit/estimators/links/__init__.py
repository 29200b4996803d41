"""Predicting which nodes will link."""
