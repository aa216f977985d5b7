"""One measure per module, under the module's name. `catalogue` finds them and says how."""
