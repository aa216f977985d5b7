"""A Monte-Carlo estimate of the Rademacher complexity, to set beside its upper bounds."""
