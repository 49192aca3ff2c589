"""Decoding the events of wasmagent. Nothing here imports polars, so helpers start fast."""
