"""The array form of trees, the search for splits, and the routing of rows."""
