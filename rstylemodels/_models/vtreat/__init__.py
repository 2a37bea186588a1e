"""Treatment plans, which turn any columns into numeric ones."""
