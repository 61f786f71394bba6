"""What the Python calls return: it shows as tables in a notebook, and converts to data frames."""
