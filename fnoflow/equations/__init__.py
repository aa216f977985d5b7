"""Equations that make data sets, one to a module, with its settings and its solver."""
