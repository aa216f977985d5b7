"""The Python functions that join several stages. The commands call them too."""
