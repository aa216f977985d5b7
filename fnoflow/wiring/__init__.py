"""What the rules call, so that they hold wiring only."""
