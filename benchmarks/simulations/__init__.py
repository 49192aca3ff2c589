"""Simulations of each interval and guarantee. A module has `simulate(repetitions)`."""
