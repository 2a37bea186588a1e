"""The only code that touches matplotlib. It draws data that the models compute."""
