"""What every layer needs: array types, errors, settings, and the reader of containers."""
