"""Reports as data: blocks that know no model, and renderers that know only blocks."""
