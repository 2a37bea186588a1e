"""Trees, bagging, random forests and gradient boosting."""
