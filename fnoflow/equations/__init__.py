"""Equations that make data sets."""
