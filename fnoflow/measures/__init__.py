"""Capacities, rival measures, bounds and certificates, in NumPy float64 from stored weights."""
