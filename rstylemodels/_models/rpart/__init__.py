"""Single classification and regression trees."""
