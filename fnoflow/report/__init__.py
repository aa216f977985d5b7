"""Tables, figures and the report page, drawn from numbers that the other stages computed."""
