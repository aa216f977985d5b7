"""What `fnoflow inspect` finds out about one model. It stands above the stages, and joins them."""
