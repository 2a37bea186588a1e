"""Formulas and R's interface for the xgboost library."""
