"""What every other layer stands on: calls, errors, options, numbers and threads."""
