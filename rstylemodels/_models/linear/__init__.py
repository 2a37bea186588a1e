"""`lm`, `glm` and `glm_nb`, and the tools that choose among them."""
