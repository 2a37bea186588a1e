"""R's interfaces to the xgboost library."""
