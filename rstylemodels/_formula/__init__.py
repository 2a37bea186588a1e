"""From formula text to matrices: syntax, terms, model frame, blueprint, design."""
