"""Each module has `measure()`, which yields `Row`s."""
