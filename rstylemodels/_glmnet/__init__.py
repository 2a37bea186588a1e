"""Elastic-net paths for generalized linear models, as R's glmnet fits them."""
