"""Average predictions, comparisons and slopes (Arel-Bundock, Greifer and Heiss 2024)."""
