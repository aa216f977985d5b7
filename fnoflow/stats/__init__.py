"""Correlations of measures with the gap, their intervals, and the controls they must survive."""
