"""Results as plain tables, with the column names of R's broom."""
