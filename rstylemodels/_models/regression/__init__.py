"""What the results of `lm`, `glm` and `gam` share."""
