"""Analysis of variance for designed experiments."""
