"""R's data: its files, its names, and its summary of a column."""
