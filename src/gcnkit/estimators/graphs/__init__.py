"""Predicting what each of many graphs is."""
