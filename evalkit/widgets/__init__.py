"""Notebook views over the analyses."""
