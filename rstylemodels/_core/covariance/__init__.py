"""Sandwich covariances. They lie in the core because `tidy` and `confint` take ``vcov=``."""
