"""R's density, probability and quantile functions, on SciPy's distributions."""
