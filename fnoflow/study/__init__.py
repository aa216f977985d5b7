"""A study: its config, its planned runs and their ids, and what of it is already stored."""
