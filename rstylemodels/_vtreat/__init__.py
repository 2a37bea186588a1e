"""Variable treatment, after Zumel and Mount (2016), "vtreat: a data.frame processor"."""
