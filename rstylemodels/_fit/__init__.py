"""What the regression models share: families, least squares, IRLS and prediction."""
