"""Any model function as a scikit-learn estimator. scikit-learn is imported on first use."""
