"""Analyses: frames in, results out."""
