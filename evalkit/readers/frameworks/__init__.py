"""One module for each format. A module that exposes `FORMAT` is found by itself."""
