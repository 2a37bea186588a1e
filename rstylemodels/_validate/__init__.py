"""Scoring and tuning any model. Only `tune_svm` knows a family."""
