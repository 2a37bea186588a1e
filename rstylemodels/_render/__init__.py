"""Results as blocks, and their text, HTML, Markdown and LaTeX."""
