"""R's generic functions, and what each asks of its first argument."""
