"""What every plot is drawn with. Importing any of it loads matplotlib."""
