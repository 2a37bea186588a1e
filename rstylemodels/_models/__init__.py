"""One package for each kind of model: its fit, result, summary, plots and schema."""
