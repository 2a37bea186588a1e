"""What every plot is drawn with. `style` and what it imports load matplotlib only to draw."""
