"""Each file holds the whole of a basis, with any cyclic or shrinking variant."""
