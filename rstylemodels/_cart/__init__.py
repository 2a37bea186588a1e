"""What all trees share: their input matrix, their array form, split search and traversal."""
