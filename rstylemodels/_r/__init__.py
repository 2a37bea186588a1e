"""R's own ways: argument matching, number formats, collation and the random stream."""
