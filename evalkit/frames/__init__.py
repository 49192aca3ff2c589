"""The three frames, and the boundary between polars and pandas."""
