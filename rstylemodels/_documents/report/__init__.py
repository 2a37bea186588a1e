"""One page about one model, for a reader who did not fit it."""
