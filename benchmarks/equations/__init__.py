"""Ensembles of differential equations, timed beside other solvers at equal error.

Each tool has a module whose `solver(model, tolerance)` does whatever a user would do once. It gives
a function that solves every sample and returns the final states, with the samples last.
"""
