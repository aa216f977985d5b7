"""File contracts. Every stage talks to the others through these, with NumPy alone."""
